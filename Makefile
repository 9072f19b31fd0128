# Each module builds by itself, as it does for a user.
export GOWORK := off
export CGO_ENABLED := 0
export SHIPYARD_BIN := $(CURDIR)/.bin/shipyard

TOOLS := .bin/buf .bin/protoc-gen-go .bin/protoc-gen-go-grpc .bin/protoc-gen-grpc-gateway .bin/protoc-gen-openapiv2 .bin/sqlc .bin/templ .bin/golangci-lint

PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

.PHONY: build dist test-install demo test test-quick test-race cover test-browser test-agents test-docker test-compose test-kubernetes test-faults compose-up test-model test-conformance bench bench-serve bench-peers bench-wide generate assets lint lint-go lint-clients lint-examples check-generated oracle-retail oracle-banking

build:
	go build -o .bin/shipyard ./services/shipyard

dist:
	.ci/dist dist $(PLATFORMS)

demo: build
	.bin/shipyard demo

# Many tests wait for a lease or a lock, so more run at once than there are cores.
test: build
	.ci/pgbouncer
	go test -p 4 -parallel 4 ./...
	@test -d ../shared || echo "Skipped the clinic project and the oracles: there is no ../shared."
	cd e2e && go test -p 3 -count=1 ./...

test-quick: build
	.ci/pgbouncer
	go test -p 4 -parallel 4 ./...
	cd e2e && go test -count=1 . ./gate

test-race:
	.ci/pgbouncer
	.ci/race

cover:
	.ci/pgbouncer
	.ci/cover

test-browser: build
	e2e/dashboard/browser/run.sh

test-install:
	cd e2e && go test -count=1 -v -timeout 30m -tags install ./ship/install

test-agents: build
	e2e/gate/external/run.sh
	cd e2e && SHIPYARD_TEST_AGENTS=1 go test -count=1 -v -run Shop ./gate/apps

test-docker: build
	e2e/ship/docker/run.sh

test-compose: build
	SUITE=cluster/compose e2e/ship/docker/run.sh -test.timeout 30m

test-kubernetes: build
	e2e/cluster/kubernetes/run.sh

# Each round has every fault once. make test plays the first, with no partition or full disk.
test-faults: build
	.ci/pgbouncer
	cd e2e && go tool -n nats-server >/dev/null # Fetched now, since the test has no network.
	cd e2e && go test -exec $(CURDIR)/.ci/isolated -count=1 -v -timeout 0 ./cluster/faults -seed $(or $(SEED),1) -rounds $(or $(ROUNDS),1)

compose-up: build
	deploy/up.sh $(ARGS)

test-model: build
	e2e/gate/models/embedding.sh go -C e2e test -count=1 -v -run RealEmbeddings ./knowledge/documents
	e2e/gate/models/run.sh

test-conformance: build
	cd e2e && go test -count=1 -v -tags conformance ./mcp/conformance

bench-serve: build
	cd e2e && go test -run '^$$' -bench . -benchtime 1x -timeout 30m ./bench/peers

bench-wide: build
	cd e2e && go test -v -run '^$$' -bench . -benchtime 1x -timeout 90m ./bench/wide

bench-peers: build
	cd e2e && go test -v -run '^$$' -bench . -benchtime 1x -timeout 30m ./bench/peers/gates
	$(MAKE) bench-serve

bench: build
	go test -run '^$$' -bench . -benchtime 1x -p 1 ./...
	cd e2e && go test -run '^$$' -bench . -benchtime 1x -p 1 -timeout 30m $$(go list ./... | grep -v '/wide$$\|/peers/gates$$')

oracle-retail: build
	@cd e2e && go run ./oracles retail $(if $(CASES),"$(if $(filter /%,$(firstword $(CASES))),,$(CURDIR)/)$(CASES)")

oracle-banking: build
	@cd e2e && go run ./oracles banking $(if $(RUNS),"$(if $(filter /%,$(firstword $(RUNS))),,$(CURDIR)/)$(RUNS)")

$(TOOLS) &: .ci/tools/go.mod
	cd .ci/tools && GOBIN=$(CURDIR)/.bin go install tool
	touch $(TOOLS)

generate: $(TOOLS)
	.bin/buf generate
	.bin/sqlc generate -f services/registry/sqlc.yaml
	.bin/templ generate -path services/dashboard/internal -include-version=false -log-level warn

# Only this needs Node, and its output is committed.
assets:
	cd services/dashboard/web && { [ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --no-audit --no-fund; } && npm run --silent build

check-generated: generate assets
	go mod tidy && cd e2e && go mod tidy
	@test -z "$$(git status --porcelain)" || { git status --short; echo "Generated files are out of date: run make generate assets and go mod tidy, then commit."; exit 1; }

lint: lint-go lint-clients lint-examples

lint-go: $(TOOLS)
	.bin/buf lint
	.bin/buf format --diff --exit-code
	.bin/golangci-lint run && cd e2e && ../.bin/golangci-lint run --build-tags docker,conformance,install,browser

lint-clients:
	.ci/lint-clients

lint-examples:
	e2e/gate/external/run.sh lint
	e2e/gate/apps/lint.sh
