# Tools and extra servers are kept outside the checkout and outside go.mod.
CACHE   ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/steward
LINT    := $(CACHE)/golangci-lint-v2.16.0/golangci-lint
NFPM    := $(CACHE)/nfpm-v2.49.1/nfpm
REDIS8  := $(CACHE)/redis8/bin/redis-server
VALKEY  := $(CACHE)/valkey9/bin/valkey-server
COMPOSE := $(CACHE)/compose/bin/docker-compose
AXE     := $(CACHE)/axe/node_modules/axe-core/axe.min.js

VERSION ?= 0.2.0
LISTEN  ?= 127.0.0.1:8080
FAULTS  ?= 200

# The packages whose tests depend on how a Redis behaves.
REDIS_FACING := ./internal/glob ./internal/redisops ./internal/fair ./internal/runner ./internal/jobs/... ./internal/inbox

.PHONY: run build test test-servers lint compose-check look soak bench package snapshot

run: build ## Start the demo, or with TARGET=redis://… work on that Redis
	@scripts/need redis
	@$(if $(TARGET),STEWARD_TARGET="$$TARGET") bin/admin serve --listen $(LISTEN) $(if $(TARGET),,--demo)

build: ## Build both programs into bin/
	go build -o bin/ ./cmd/...

test: ## Run every test, with the race detector
	@scripts/need redis chromium postgres pgbouncer pdftotext
	go test -race -timeout 30m ./...

test-servers: $(REDIS8) $(VALKEY) ## Run the Redis-facing tests on Redis 8 and on Valkey
	STEWARD_TEST_REDIS=$(REDIS8) go test -tags redis8 $(REDIS_FACING)
	STEWARD_TEST_REDIS=$(VALKEY) go test -tags valkey $(REDIS_FACING)

lint: $(LINT) ## Run go vet and golangci-lint
	go vet ./...
	$(LINT) run

compose-check: $(COMPOSE) ## Validate docker-compose.yml, without a Docker engine
	POSTGRES_PASSWORD=check REDIS_PASSWORD=check $(COMPOSE) config --quiet

look: $(AXE) ## Check every page with axe-core, and leave screenshots in dist/screenshots
	@scripts/need redis chromium
	AXE=$(AXE) SCREENSHOTS=$(CURDIR)/dist/screenshots go test -count=1 -tags look -run TestLook ./internal/server

soak: ## Run the fault suite for FAULTS faults, from SEED if given
	@scripts/need redis postgres
	go test -count=1 -timeout 4h -v -run TestFaults ./e2e -faults $(FAULTS) $(if $(SEED),-seed $(SEED))

bench: $(REDIS8) ## Time Steward beside its peers; ONLY='Purge|Draw' picks some
	@scripts/need redis postgres
	REDIS_CLI=$(dir $(REDIS8))redis-cli go test ./bench -run '^$$' -bench '$(or $(value ONLY),.)' -benchtime 1x -timeout 2h

package: $(NFPM) ## Build archives and .deb packages into dist/
	VERSION=$(VERSION) NFPM=$(NFPM) scripts/package

snapshot: ## Keep a database of this VERSION, which later versions must open
	SNAPSHOT=$(CURDIR)/internal/store/testdata/$(VERSION).db go test -count=1 -tags snapshot -run TestSnapshot ./internal/server
	gzip -9n internal/store/testdata/$(VERSION).db

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0

$(NFPM):
	GOBIN=$(@D) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.49.1

$(AXE):
	npm install --silent --prefix $(CACHE)/axe axe-core@4

$(REDIS8): PACKAGE = redis-server>=8,<9
$(VALKEY): PACKAGE = valkey-server>=9
$(COMPOSE): PACKAGE = docker-compose
$(REDIS8) $(VALKEY) $(COMPOSE):
	@command -v micromamba >/dev/null || { echo "This target needs micromamba, to install $(PACKAGE) from conda-forge."; exit 1; }
	micromamba create -y -q -p $(dir $(@D)) -c conda-forge '$(PACKAGE)'
