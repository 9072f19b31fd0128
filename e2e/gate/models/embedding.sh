#!/usr/bin/env bash
# Runs a command beside an Ollama server that holds a real embedding model, then stops the server.
# The command finds the server in OLLAMA_HOST and the model's name in EMBEDDING_MODEL.
#
#   e2e/gate/models/embedding.sh COMMAND [ARGUMENTS]
#
#   MODEL_CACHE  where Ollama and its models are kept
set -euo pipefail

repository=sentence-transformers/all-MiniLM-L6-v2
cache=${MODEL_CACHE:-$(cd "$(dirname "${BASH_SOURCE[0]}")/../../.." && pwd)/.cache/model}
weights=$cache/weights/$repository
export EMBEDDING_MODEL=all-minilm-l6-v2

# shellcheck source=e2e/gate/models/ollama.sh
source "$(dirname "${BASH_SOURCE[0]}")/ollama.sh"

[[ $# -gt 0 ]] || fail "usage: embedding.sh COMMAND [ARGUMENTS]"
mkdir -p "$cache"
start_ollama
if ! ollama show "$EMBEDDING_MODEL" >/dev/null 2>&1; then
  download "$repository" "$weights" config.json modules.json sentence_bert_config.json \
    special_tokens_map.json tokenizer.json tokenizer_config.json model.safetensors
  echo "Importing $repository"
  # Ollama's import flattens folders, so the setting in 1_Pooling/config.json moves to the top.
  sed -i.bak 's/"1_Pooling"/"."/' "$weights/modules.json"
  sed -i.bak '1s/^{$/{"pooling_mode_mean_tokens": true,/' "$weights/config.json"
  echo "FROM \"$weights\"" | create "$EMBEDDING_MODEL"
  rm -r "$weights"
fi
"$@"
