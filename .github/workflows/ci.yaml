name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component rustfmt,clippy
      - uses: actions/cache@v6
        with:
          path: |
            ~/.cache/hello-operator
            ~/.cargo/registry
            target
          key: test-${{ runner.os }}-${{ env.RUSTUP_TOOLCHAIN }}-${{ hashFiles('Cargo.lock', 'hack/program') }}
      - run: .ci/run

  e2e:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      IMG: hello-operator:ci
      KUBECONFIG: /tmp/kubeconfig
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: docker build --tag "$IMG" .
      - run: kind create cluster --wait 5m
      - run: kind load docker-image "$IMG"
      - run: make e2e PROFILE=dev
