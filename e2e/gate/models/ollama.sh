# shellcheck shell=bash
# Functions for the scripts that test with a real model. The caller sets `cache` to a folder.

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

# download REPOSITORY FOLDER FILE... fetches the files that are not there yet.
download() {
  local repository=$1 folder=$2 file
  for file in "${@:3}"; do
    [[ -f $folder/$file ]] && continue
    echo "Downloading $repository/$file"
    curl -fsSL --retry 3 --create-dirs -o "$folder/$file.part" \
      "${HF_ENDPOINT:-https://huggingface.co}/$repository/resolve/main/$file" ||
      fail "could not download $file of $repository"
    mv "$folder/$file.part" "$folder/$file"
  done
}

# create NAME [FLAGS] builds a model from the Modelfile on standard input.
create() {
  cat >"$cache/Modelfile"
  ollama create "$@" -f "$cache/Modelfile" >"$cache/create.log" 2>&1 ||
    fail "could not import $1; see $cache/create.log"
}
