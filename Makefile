CARGO ?= cargo
IMG ?= hello-operator:0.1.0
RELEASED_IMG ?= hello-operator:released
OLDEST_KUBERNETES = 1.30.3
SCRIPTS = .ci/run install.sh $(shell find hack -type f)
RELEASE_FOLDER = $(or $(CARGO_TARGET_DIR),target)/release
# Set PROGRAMS_DIR to measure programs that are already built.
RELEASE_PROGRAMS = $(abspath $(or $(PROGRAMS_DIR),$(RELEASE_FOLDER)))
# There crdhook is a link to hello-webhook, as in the image.
MEASURED = $(RELEASE_PROGRAMS)$(if $(PROGRAMS_DIR),,/linked)

.PHONY: help build release programs run test lint fuzz generate image dist deploy e2e released-image e2e-releases soak bench bench-controller verify-examples bench-check

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build every program and example, unoptimised
	$(CARGO) build --locked --workspace --bins --examples

release: ## Build every program, optimised
	$(if $(PROGRAMS_DIR),,$(CARGO) build --locked --workspace --bins --release)

programs: ## Fetch etcd, Kubernetes and Helm at their pinned versions
	@hack/program etcd etcdctl kube-apiserver kube-controller-manager kubectl helm3 helm4 promtool >/dev/null

run: build ## Run the operator on a local control plane, with a tour; ONCE=1 exits after it
	@ONCE=$(ONCE) exec hack/run

# Tests with a control plane spend much of their time waiting, so two cores have room for three.
test: programs build ## Run every test that needs no node; KUBERNETES_VERSION=1.34.3
	$(if $(filter 2,$(shell nproc 2>/dev/null)),RUST_TEST_THREADS=3) $(CARGO) test --locked --workspace --no-fail-fast

test-oldest: build ## Run the main conversion, admission and migration tests on the oldest Kubernetes that is supported
	KUBERNETES_VERSION=$(OLDEST_KUBERNETES) $(CARGO) test --locked --workspace --no-fail-fast --test cluster -- \
	  admission:: apply:: conversion:: definitions:: field_management:: guard:: migrate:: ratcheting:: releases::policy::

CORPUS = $(abspath $(or $(CORPUS_DIR),../shared/corpus))
.PHONY: test-oldest test-corpus exact-trial release-trial kill-trial definition-trial diff-trial bench-doctor bench-definitions features doc deny bench-diff

test-corpus: programs build ## Run the tests that need other projects' CRDs; CORPUS_DIR=FOLDER
	CORPUS_DIR=$(CORPUS) $(CARGO) test --locked --workspace --no-fail-fast --test offline --test cluster -- --ignored
	CORPUS_DIR=$(CORPUS) $(CARGO) test --locked --workspace --no-fail-fast --test offline --test cluster rules_examples::

exact-trial: programs ## Judge generated writes on an API server, for known and generated CRDs; WRITES=300 GENERATED=100 SEED=1
	CORPUS_DIR=$(CORPUS) WRITES=$(or $(WRITES),300) GENERATED=$(or $(GENERATED),100) \
	  GENERATED_WRITES=$(or $(GENERATED_WRITES),120) \
	  $(CARGO) test --locked --workspace --test cluster exact::trial -- --ignored --nocapture

release-trial: programs build ## Take generated CRDs through generated releases on an API server; CHANGES=500 SEED=1
	CHANGES=$(or $(CHANGES),500) $(CARGO) test --locked --workspace --test cluster releases::trial -- --nocapture

kill-trial: programs build ## Kill migrations at random points while two managers apply; RUNS=50 SEED=1
	RUNS=$(or $(RUNS),50) $(CARGO) test --locked --workspace --test cluster any_crd::kills -- --nocapture

definition-trial: programs ## Hold check's verdicts on CRDs to an API server's; CHANGES=2000 RULES=500 SEED=1 KUBERNETES_VERSION=1.34.3
	CORPUS_DIR=$(CORPUS) DEFINITION_CHANGES=$(or $(CHANGES),2000) DEFINITION_RULES=$(or $(RULES),500) \
	  $(CARGO) test --locked --workspace --test cluster -- definitions::changed_corpus definitions::costs --include-ignored --nocapture

diff-trial: programs build ## Have an API server check diff's verdicts on changes to those CRDs; CHANGES=1000 DIFF_SEED=1
	CORPUS_DIR=$(CORPUS) DIFF_CHANGES=$(or $(CHANGES),1000) \
	  $(CARGO) test --locked --workspace --test cluster diff:: -- --ignored --nocapture

features: ## Check that crdhook compiles with each feature alone
	CARGO=$(CARGO) hack/features

doc: ## Build the API docs, with warnings denied
	RUSTDOCFLAGS='-D warnings' $(CARGO) doc --locked --workspace --no-deps --lib

deny: ## Check the dependencies' licences and sources, and that each is used
	hack/deny

lint: ## Check formatting, clippy and shellcheck
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets --features benchmark --test e2e --test soak --test scale -- -D warnings
	$(CARGO) fmt --manifest-path fuzz/Cargo.toml --check
	$(CARGO) clippy --manifest-path fuzz/Cargo.toml --locked -- -D warnings
	shellcheck $(SCRIPTS)
	"$$(hack/program actionlint)"

generate: build ## Rewrite the charts' values schemas, and their copies of the CRD and the shared templates
	hack/copy-templates
	GENERATE=1 $(CARGO) test --locked --workspace --test offline generated::

image: ## Build the image IMG; PROFILE=dev is quicker to build
	hack/image $(IMG)

dist: ## Write a release's files to dist/, with charts that name the image IMG; PROFILE=dev is quicker
	rm -rf dist
	IMG=$(IMG) DIST=dist hack/dist programs charts sums

deploy: ## Install or upgrade charts/hello with the image IMG, in the current cluster
	image=$(IMG); helm upgrade --install hello charts/hello --namespace hello-system --create-namespace --wait \
	  --set image.repository="$${image%:*}" --set-string image.tag="$${image##*:}"

e2e: programs build dist ## Test with real pods of the image IMG, in the throwaway cluster that KUBECONFIG names
	IMG=$(IMG) $(CARGO) test --locked --workspace --test e2e -- --test-threads=1 --nocapture

released-image: ## Build the last release's image RELEASED_IMG, from git history
	hack/released-image $(RELEASED_IMG)

e2e-releases: programs build ## As e2e, for upgrades and rollbacks under traffic; the nodes need RELEASED_IMG too
	IMG=$(IMG) RELEASED_IMG=$(RELEASED_IMG) $(CARGO) test --locked --workspace --test e2e life:: -- --ignored --test-threads=1 --nocapture

fuzz: ## Fuzz the parsers and the conversion laws; TARGETS=manifests FUZZ_SECONDS=600
	hack/fuzz $(TARGETS)

soak: release ## Write in both versions while parts fail; DURATION=10m RATE=20 SEED=1
	PROGRAMS_DIR=$(RELEASE_PROGRAMS) $(CARGO) test --locked --workspace --test soak -- --nocapture

bench: ## Measure the webhook beside two baselines; PARTS="calls paths corpus growth limits cluster" PLOT=FILE.svg
	$(if $(PROGRAMS_DIR),,$(CARGO) build --locked --workspace --bin hello-webhook --release)
	$(if $(PROGRAMS_DIR),,mkdir -p $(MEASURED) && ln -f $(RELEASE_PROGRAMS)/hello-webhook $(MEASURED) && ln -sf hello-webhook $(MEASURED)/crdhook)
	$(CARGO) build --locked --workspace --features benchmark --example benchmark --release
	$(if $(wildcard $(CORPUS)),CORPUS_DIR=$(CORPUS)) PROGRAMS_DIR=$(MEASURED) $(RELEASE_FOLDER)/examples/benchmark $(PARTS)

bench-controller: release ## Measure the controller's time and memory; HELLOS=1000,10000
	PROGRAMS_DIR=$(RELEASE_PROGRAMS) $(CARGO) test --locked --workspace --test scale controller -- --nocapture

bench-doctor: release ## Measure doctor on a cluster with 300 CRDs and 200 Helm releases; OBJECTS=2000,20000
	PROGRAMS_DIR=$(RELEASE_PROGRAMS) $(CARGO) test --locked --workspace --test scale doctor -- --nocapture

verify-examples: release ## Verify the example rules on their projects' CRDs; CASES=10000 CORPUS_DIR=FOLDER
	@set -e; for pair in cronjob:kubebuilder-cronjob cert-manager:cert-manager shipwright:shipwright-build; do \
		$(RELEASE_PROGRAMS)/crdhook verify --cases $(or $(CASES),10000) --rules examples/$${pair%:*}/rules.yaml \
			--crd $(CORPUS)/$${pair#*:}/crds; \
	done

bench-diff: release ## Time the diff subcommand on the corpus' largest CRD; CORPUS_DIR=FOLDER
	hack/bench-diff $(RELEASE_PROGRAMS)/crdhook $(CORPUS)/kubebuilder-cronjob/crds/*.yaml

bench-definitions: release ## Time the check subcommand on the corpus' CRDs; CORPUS_DIR=FOLDER
	hack/bench-definitions $(RELEASE_PROGRAMS)/crdhook $(CORPUS)/*/crds

bench-check: release ## Time the check subcommand on 1 to 100,000 Hellos
	hack/bench-check $(RELEASE_PROGRAMS)/hello-webhook
