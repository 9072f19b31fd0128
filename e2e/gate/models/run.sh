#!/usr/bin/env bash
# Tests with a real model, on Ollama and llama.cpp servers that this script starts and stops.
# It checks that the model drove each part. Verdicts are printed, and may well be BLOCKED.
#
#   PARTS     some of: adapters gate judge compare
#   MODEL     a Hugging Face repository with one model.safetensors, trained on ChatML
#   RIVAL     another such model, to compare it with
#   ONLY      scenario globs, separated by spaces
#   SHIPYARD  the binary under test
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../../.."

MODEL=${MODEL:-HuggingFaceTB/SmolLM2-1.7B-Instruct}
RIVAL=${RIVAL:-HuggingFaceTB/SmolLM2-135M-Instruct}
ONLY=${ONLY:-second-credit-within-30-days refunds-a-late-fee balance-comes-from-the-account deferral-waits-for-a-person}
PARTS=${PARTS:-adapters gate judge compare}
SHIPYARD=${SHIPYARD:-.bin/shipyard}

cache=$PWD/.cache/model
name_of() { basename "$1" | tr '[:upper:]' '[:lower:]'; }
name=$(name_of "$MODEL")

# shellcheck source=e2e/gate/models/ollama.sh
source e2e/gate/models/ollama.sh

# The slow conversion happens once. The template goes on top each time, so an edit takes effect.
import_model() {
  local weights=$cache/weights/$1 name
  name=$(name_of "$1")
  if ! ollama show "$name:weights" >/dev/null 2>&1; then
    download "$1" "$weights" config.json generation_config.json special_tokens_map.json \
      tokenizer.json tokenizer_config.json model.safetensors
    echo "Importing $1"
    echo "FROM \"$weights\"" | create "$name:weights" --quantize q8_0
    rm -r "$weights"
  fi
  { echo "FROM $name:weights" && cat e2e/gate/models/Modelfile; } | create "$name"
}

adapters() {
  find_program llama-server llama.cpp
  # It reads the weights that Ollama converted, and serves under /openai, as Groq does.
  serve "$cache/llama.log" llama-server --model "$(ollama show --modelfile "$name" | sed -n 's/^FROM //p')" \
    --host 127.0.0.1 --port 0 --api-prefix /openai --ctx-size 2048 --parallel 1 --offline --no-webui \
    --jinja --chat-template-file e2e/gate/models/template.jinja
  REAL_LLAMA_CPP=http://$address go test -count=1 -v -timeout 30m -run RealServers ./services/modelrouter
}

judge() {
  go -C e2e test -count=1 -v -timeout 60m -run Agreement ./gate/models
}

compare() {
  import_model "$RIVAL"
  REAL_RIVAL=$(name_of "$RIVAL") go -C e2e test -count=1 -v -timeout 60m -run Compare ./gate/models
}

gate() {
  local globs flags=() code=0
  read -ra globs <<<"$ONLY"
  for glob in "${globs[@]}"; do flags+=(--only "$glob"); done
  echo "Gating support-agent with ollama/$name on: $ONLY"
  "$SHIPYARD" gate support-agent -C examples/credit-union --model "ollama/$name" \
    "${flags[@]}" --json >"$cache/gate.json" || code=$?
  echo "Full report: $cache/gate.json"
  go run e2e/gate/models/report/main.go "$code" <"$cache/gate.json"
}

[[ -x $SHIPYARD ]] || fail "$SHIPYARD is not built; run make test-model"
mkdir -p "$cache"
start_ollama
import_model "$MODEL"
export GOWORK=off REAL_MODEL=$name REAL_OLLAMA=http://$OLLAMA_HOST
for part in $PARTS; do "$part"; done
