name: crdhook
description: Check Kubernetes manifests, CRD changes and conversion rules, with no cluster
branding: {icon: check-circle, color: blue}

inputs:
  args:
    description: crdhook's arguments, separated by spaces or line ends
    default: check --output github .
  release-url:
    description: Where the release's files are, if not among this action's releases

runs:
  using: composite
  steps:
    - shell: bash
      env:
        ARGUMENTS: ${{ inputs.args }}
        CRDHOOK_RELEASE_URL: ${{ inputs.release-url }}
        CRDHOOK_REPOSITORY: ${{ github.server_url }}/${{ github.action_repository }}
      run: |
        read -r -d '' -a arguments <<<"$ARGUMENTS" || true
        # With --output github, crdhook adds to the summary itself.
        if [[ " ${arguments[*]} " =~ \ (-o|--output)[\ =]?markdown\  ]]; then exec >>"$GITHUB_STEP_SUMMARY"; fi
        "$GITHUB_ACTION_PATH/hack/released-crdhook" "${arguments[@]}"
