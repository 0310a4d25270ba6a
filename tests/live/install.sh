#!/usr/bin/env bash
# Puts Ollama and a small model into .cache/live. It needs micromamba, and the Python to use as its argument.
set -euo pipefail
python=$(realpath -s "$1")
mkdir -p .cache/live
cd .cache/live
[ -x ollama/bin/ollama ] || micromamba create -q -y -p "$PWD/ollama" -c conda-forge 'ollama=0.24.0=cpu*'
[ -f smol/done ] || "$python" - <<'PYTHON'
from pathlib import Path
from huggingface_hub import snapshot_download

patterns = ["*.json", "merges.txt", "model.safetensors"]
snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", local_dir="smol", allow_patterns=patterns)
Path("smol/done").touch()
PYTHON
