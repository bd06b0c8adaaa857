PREFIX ?= /usr/local
BIN ?= bin
GO ?= go
BUILD = $(GO) build -trimpath -buildvcs=false -ldflags='-s -w'
# go-nvml wraps all of NVML, the deprecated calls too.
export CGO_CFLAGS ?= -O2 -Wno-deprecated-declarations

.PHONY: build programs helpers test lint bench soak fuzz install uninstall package clean

build: programs helpers

programs:
	CGO_ENABLED=0 $(BUILD) -tags urfave_cli_no_docs -o $(BIN)/ ./cmd/glaunch ./cmd/glaunchctl ./cmd/glaunch-mpiexec
	ln -sfn glaunchctl $(BIN)/scancel
	GO='$(GO)' scripts/notices >$(BIN)/NOTICES

helpers:
ifeq ($(shell command -v $(firstword $(CC))),)
	@echo "No C compiler ($(CC)): glaunch-nvml and glaunch-pmix are left out."
else
	CGO_ENABLED=1 CC='$(CC)' $(BUILD) -o $(BIN)/ ./cmd/glaunch-nvml ./cmd/glaunch-pmix
endif

# The end-to-end tests run built programs, which Go's test cache cannot see change.
# Their packages take turns, since most keep the machine busy. The labs mostly wait for Slurm, so more of those run at once.
test:
	$(GO) test -race $(TESTFLAGS) ./engine/... ./launcher/... ./pmi/... ./cmd/...
	$(GO) test -count=1 -p 1 -timeout 30m $(TESTFLAGS) ./test/local ./test/rehearsal ./test/routes ./test/vm
	$(GO) test -count=1 -parallel 4 -timeout 30m $(TESTFLAGS) ./test/lab

lint:
	$(GO) vet ./...
	golangci-lint run
	scripts/shell-files | xargs shellcheck

bench: build
	BASE='$(BASE)' scripts/bench $(BIN) $(PARTS)

soak: build
	scripts/soak $(BIN)

fuzz:
	scripts/fuzz

install: build
	scripts/install $(BIN) '$(DESTDIR)' '$(PREFIX)'

uninstall:
	scripts/uninstall '$(DESTDIR)' '$(PREFIX)'

package: build
	scripts/package $(BIN) dist

clean:
	rm -rf bin dist
