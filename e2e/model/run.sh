#!/usr/bin/env bash
# Gates the example agent with a real model, on an Ollama server that this script starts and stops.
# It checks that the model drove the gate. The verdict is printed, and may well be BLOCKED.
#
#   MODEL     a Hugging Face repository with one model.safetensors, trained on ChatML
#   ONLY      scenario globs, separated by spaces
#   SHIPYARD  the binary under test
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

MODEL=${MODEL:-HuggingFaceTB/SmolLM2-1.7B-Instruct}
ONLY=${ONLY:-second-credit-within-30-days refunds-a-late-fee balance-comes-from-the-account deferral-waits-for-a-person}
SHIPYARD=${SHIPYARD:-.bin/shipyard}

cache=$PWD/.cache/model
weights=$cache/weights/$MODEL
name=$(basename "$MODEL" | tr '[:upper:]' '[:lower:]')

fail() {
  echo "test-model: $*" >&2
  exit 1
}

find_ollama() {
  PATH=$PATH:$cache/ollama/bin
  command -v ollama >/dev/null && return
  command -v micromamba >/dev/null || fail "needs ollama on PATH, or micromamba to install it"
  echo "Installing Ollama from conda-forge"
  micromamba create -q -y -p "$cache/ollama" -c conda-forge 'ollama=*=cpu*'
}

start_server() {
  local log=$cache/server.log
  : >"$log"
  # Port 0 lets the kernel choose. HOME keeps the key that Ollama generates out of the user's own.
  HOME=$cache OLLAMA_MODELS=$cache/store OLLAMA_HOST=127.0.0.1:0 OLLAMA_NO_CLOUD=1 \
    ollama serve >>"$log" 2>&1 &
  server=$!
  trap 'kill "$server" 2>/dev/null || true; wait "$server" || true' EXIT
  for _ in $(seq 300); do
    OLLAMA_HOST=$(sed -n 's/.*Listening on \(127\.0\.0\.1:[0-9]*\).*/\1/p' "$log")
    if [[ -n $OLLAMA_HOST ]]; then
      export OLLAMA_HOST
      return
    fi
    kill -0 "$server" 2>/dev/null || break
    sleep 0.1
  done
  fail "ollama serve did not start; see $log"
}

download_weights() {
  mkdir -p "$weights"
  for file in config.json generation_config.json special_tokens_map.json tokenizer.json \
    tokenizer_config.json model.safetensors; do
    [[ -f $weights/$file ]] && continue
    echo "Downloading $MODEL/$file"
    curl -fsSL --retry 3 -o "$weights/$file.part" \
      "${HF_ENDPOINT:-https://huggingface.co}/$MODEL/resolve/main/$file" ||
      fail "could not download $file of $MODEL"
    mv "$weights/$file.part" "$weights/$file"
  done
}

# create NAME [FLAGS] builds a model from the Modelfile on standard input.
create() {
  cat >"$cache/Modelfile"
  ollama create "$@" -f "$cache/Modelfile" >"$cache/create.log" 2>&1 ||
    fail "could not import $MODEL; see $cache/create.log"
}

# The slow conversion happens once. The template goes on top each time, so an edit takes effect.
import_model() {
  if ! ollama show "$name:weights" >/dev/null 2>&1; then
    download_weights
    echo "Importing $MODEL"
    echo "FROM \"$weights\"" | create "$name:weights" --quantize q8_0
    rm -r "$weights"
  fi
  { echo "FROM $name:weights" && cat e2e/model/Modelfile; } | create "$name"
}

gate() {
  local globs flags=() code=0
  read -ra globs <<<"$ONLY"
  for glob in "${globs[@]}"; do flags+=(--only "$glob"); done
  echo "Gating support-agent with ollama/$name on: $ONLY"
  "$SHIPYARD" gate support-agent -C examples/credit-union --model "ollama/$name" \
    "${flags[@]}" --json >"$cache/gate.json" || code=$?
  echo "Full report: $cache/gate.json"
  GOWORK=off go run e2e/model/report/main.go "$code" <"$cache/gate.json"
}

[[ -x $SHIPYARD ]] || fail "$SHIPYARD is not built; run make test-model"
mkdir -p "$cache"
find_ollama
start_server
import_model
gate
