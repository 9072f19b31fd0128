# shellcheck shell=bash
# Functions for the scripts that test with a real model. The caller sets `cache` to a folder.

fail() {
  echo "test-model: $*" >&2
  exit 1
}

# find_program PROGRAM PACKAGE. Each gets a folder of its own: Ollama crashes beside llama.cpp's libraries.
find_program() {
  PATH=$PATH:$cache/$2/bin
  command -v "$1" >/dev/null && return
  command -v micromamba >/dev/null || fail "needs $1 on PATH, or micromamba to install it"
  echo "Installing $2 from conda-forge"
  micromamba create -q -y -p "$cache/$2" -c conda-forge "$2=*=cpu*"
}

servers=()
stop_servers() {
  kill "${servers[@]}" 2>/dev/null || true
  wait "${servers[@]}" || true
}

# serve LOG COMMAND... starts a server until the script ends, and sets `address` once its log gives one.
serve() {
  local log=$1
  : >"$log"
  "${@:2}" >>"$log" 2>&1 &
  servers+=($!)
  trap stop_servers EXIT
  for _ in $(seq 1200); do
    address=$(sed -n 's/.*[Ll]istening on \(http:\/\/\)\{0,1\}\(127\.0\.0\.1:[0-9]*\).*/\2/p' "$log")
    [[ -n $address ]] && return
    kill -0 $! 2>/dev/null || break
    sleep 0.1
  done
  fail "a server did not start; see $log"
}

start_ollama() {
  find_program ollama ollama
  # Port 0 lets the kernel choose. HOME keeps the key that Ollama generates out of the user's own.
  serve "$cache/server.log" env HOME="$cache" OLLAMA_MODELS="$cache/store" OLLAMA_HOST=127.0.0.1:0 OLLAMA_NO_CLOUD=1 ollama serve
  export OLLAMA_HOST=$address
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
