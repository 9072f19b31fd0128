#!/usr/bin/env bash
# Gates the example agent with a real model, on an Ollama server that this script starts and stops.
# It checks that the model drove the gate. The verdict is printed, and may well be BLOCKED.
#
#   MODEL     a Hugging Face repository with one model.safetensors, trained on ChatML
#   ONLY      scenario globs, separated by spaces
#   SHIPYARD  the binary under test
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../../.."

MODEL=${MODEL:-HuggingFaceTB/SmolLM2-1.7B-Instruct}
ONLY=${ONLY:-second-credit-within-30-days refunds-a-late-fee balance-comes-from-the-account deferral-waits-for-a-person}
SHIPYARD=${SHIPYARD:-.bin/shipyard}

cache=$PWD/.cache/model
weights=$cache/weights/$MODEL
name=$(basename "$MODEL" | tr '[:upper:]' '[:lower:]')

# shellcheck source=e2e/gate/models/ollama.sh
source e2e/gate/models/ollama.sh

# The slow conversion happens once. The template goes on top each time, so an edit takes effect.
import_model() {
  if ! ollama show "$name:weights" >/dev/null 2>&1; then
    download "$MODEL" "$weights" config.json generation_config.json special_tokens_map.json \
      tokenizer.json tokenizer_config.json model.safetensors
    echo "Importing $MODEL"
    echo "FROM \"$weights\"" | create "$name:weights" --quantize q8_0
    rm -r "$weights"
  fi
  { echo "FROM $name:weights" && cat e2e/gate/models/Modelfile; } | create "$name"
}

gate() {
  local globs flags=() code=0
  read -ra globs <<<"$ONLY"
  for glob in "${globs[@]}"; do flags+=(--only "$glob"); done
  echo "Gating support-agent with ollama/$name on: $ONLY"
  "$SHIPYARD" gate support-agent -C examples/credit-union --model "ollama/$name" \
    "${flags[@]}" --json >"$cache/gate.json" || code=$?
  echo "Full report: $cache/gate.json"
  GOWORK=off go run e2e/gate/models/report/main.go "$code" <"$cache/gate.json"
}

[[ -x $SHIPYARD ]] || fail "$SHIPYARD is not built; run make test-model"
mkdir -p "$cache"
find_ollama
start_server
import_model
gate
