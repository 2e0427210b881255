CARGO ?= cargo
IMG ?= hello-operator:0.1.0
SCRIPTS = .ci/run $(shell find hack -type f)
# Set PROGRAMS_DIR to measure programs that are already built.
RELEASE_PROGRAMS = $(abspath $(or $(PROGRAMS_DIR),$(or $(CARGO_TARGET_DIR),target)/release))

.PHONY: help build release programs run test lint fuzz generate image deploy e2e soak bench bench-controller verify-examples bench-check

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build every program and example, unoptimised
	$(CARGO) build --locked --workspace --bins --examples

release: ## Build every program, optimised
	$(if $(PROGRAMS_DIR),,$(CARGO) build --locked --workspace --bins --release)

programs: ## Fetch etcd, Kubernetes and Helm at their pinned versions
	@hack/program etcd etcdctl kube-apiserver kube-controller-manager kubectl helm3 helm4 >/dev/null

run: build ## Run the operator on a local control plane, with a tour; ONCE=1 exits after it
	@ONCE=$(ONCE) exec hack/run

test: programs build ## Run every test that needs no node
	$(CARGO) test --locked --workspace --no-fail-fast

lint: ## Check formatting, clippy and shellcheck
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets --test e2e --test soak --test scale -- -D warnings
	$(CARGO) fmt --manifest-path fuzz/Cargo.toml --check
	$(CARGO) clippy --manifest-path fuzz/Cargo.toml --locked -- -D warnings
	shellcheck $(SCRIPTS)

generate: build ## Rewrite the charts' copies of the CRD and their values schemas
	GENERATE=1 $(CARGO) test --locked --workspace --test offline generated::

image: ## Build the image IMG; PROFILE=dev is quicker
	hack/image $(IMG)

deploy: ## Install or upgrade charts/hello with the image IMG, in the current cluster
	image=$(IMG); helm upgrade --install hello charts/hello --namespace hello-system --create-namespace --wait \
	  --set image.repository="$${image%:*}" --set-string image.tag="$${image##*:}"

e2e: programs build ## Test with real pods of the image IMG, in the throwaway cluster that KUBECONFIG names
	IMG=$(IMG) $(CARGO) test --locked --workspace --test e2e -- --test-threads=1 --nocapture

fuzz: ## Fuzz the parsers and the conversion laws; TARGETS=manifests FUZZ_SECONDS=600
	hack/fuzz $(TARGETS)

soak: release ## Write in both versions while parts fail; DURATION=10m RATE=20 SEED=1
	PROGRAMS_DIR=$(RELEASE_PROGRAMS) $(CARGO) test --locked --workspace --test soak -- --nocapture

bench: release ## Measure the webhook beside two baselines; PARTS="calls limits cluster" PLOT=FILE.svg
	PROGRAMS_DIR=$(RELEASE_PROGRAMS) $(CARGO) bench --locked --workspace --bench webhook -- $(PARTS)

bench-controller: release ## Measure the controller's time and memory; HELLOS=1000,10000
	PROGRAMS_DIR=$(RELEASE_PROGRAMS) $(CARGO) test --locked --workspace --test scale -- --nocapture

verify-examples: release ## Verify the example rules on their projects' CRDs; CASES=10000 CORPUS_DIR=FOLDER
	@set -e; for pair in cronjob:kubebuilder-cronjob cert-manager:cert-manager shipwright:shipwright-build; do \
		$(RELEASE_PROGRAMS)/crdhook verify --cases $(or $(CASES),10000) --rules examples/$${pair%:*}/rules.yaml \
			--crd $(or $(CORPUS_DIR),../shared/corpus)/$${pair#*:}/crds; \
	done

bench-check: release ## Time the check subcommand on 1 to 100,000 Hellos
	hack/bench-check $(RELEASE_PROGRAMS)/hello-webhook
