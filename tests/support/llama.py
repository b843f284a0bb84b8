"""llama.cpp's real server, on loopback, with a model of a few kilobytes whose weights we set.

The model's next token depends on its last alone. It says `REPLY` and stops; where a schema forbids
that, it says `FACTS`. Asked to ramble, it never stops.
"""

import shutil
from contextlib import contextmanager, suppress

import gguf
import httpx2
import numpy as np

from moorlog.dev.environment import inherited_env
from moorlog.dev.folder import free_port
from moorlog.dev.process import Process
from tests.support.api import http
from tests.support.llm import facts
from tests.support.manual import lacking
from tests.support.waiting import wait_for

REPLY, FACT = "Noted.", "The user lives in Berlin."
FACTS = facts(FACT, replaces=[1])
CONTEXT = 4096

# It demands what Gemma's and Mistral's do: after a system message, the user and then each in turn.
TEMPLATE = """\
{%- set turns = messages[1:] if messages[0].role == 'system' else messages -%}
{%- for turn in turns -%}
  {%- if (turn.role == 'user') != (loop.index0 is even) -%}
    {{- raise_exception('roles must alternate') -}}
  {%- endif -%}
{%- endfor -%}
{%- for message in messages -%}[{{ message.role }}] {{ message.content }}
{% endfor -%}
{%- if add_generation_prompt -%}[assistant]{{ '~' if 'ramble' in messages[-1].content else ':' }}
{%- endif -%}"""

_WIDTH = 32


def write_model(path):
    special = ["<unk>", "<s>", "</s>"]
    single_bytes = [f"<0x{byte:02X}>" for byte in range(256)]
    words = ["▁", REPLY, FACTS.replace(" ", "▁"), "la"]
    tokens = [*special, *single_bytes, *words]
    stop, tilde = tokens.index("</s>"), tokens.index("<0x7E>")
    reply, answer, la = range(len(tokens) - 3, len(tokens))

    # A token's embedding is one of three states, and the output scores each token for each state.
    answering, stopping, rambling = range(3)
    states = np.full(len(tokens), answering)
    states[[reply, answer]], states[[tilde, la]] = stopping, rambling
    output = np.zeros((len(tokens), _WIDTH), np.float32)
    output[[reply, answer], answering] = 20, 10
    output[stop, stopping] = output[la, rambling] = 20

    model = gguf.GGUFWriter(path, "llama")
    model.add_context_length(CONTEXT)
    model.add_embedding_length(_WIDTH)
    model.add_feed_forward_length(_WIDTH)
    model.add_block_count(1)
    model.add_head_count(1)
    model.add_layer_norm_rms_eps(1e-5)
    model.add_chat_template(TEMPLATE)
    model.add_tokenizer_model("llama")
    model.add_token_list(tokens)
    kind = gguf.TokenType
    kinds = [kind.UNKNOWN, kind.CONTROL, kind.CONTROL, *[kind.BYTE] * 256]
    model.add_token_types(kinds + [kind.NORMAL] * len(words))
    model.add_tensor("token_embd.weight", np.eye(_WIDTH, dtype=np.float32)[states])
    model.add_tensor("output.weight", output)
    for name in "output_norm", "blk.0.attn_norm", "blk.0.ffn_norm":
        model.add_tensor(f"{name}.weight", np.ones(_WIDTH, np.float32))
    for name in "attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down":
        model.add_tensor(f"blk.0.{name}.weight", np.zeros((_WIDTH, _WIDTH), np.float32))
    model.write_header_to_file()
    model.write_kv_data_to_file()
    model.write_tensors_to_file()
    model.close()


@contextmanager
def llama_server(folder):
    """Yields the address for `MOORLOG_LLM_URL`."""
    program = shutil.which("llama-server") or lacking("llama-server, from conda-forge's llama.cpp")
    write_model(model := folder / "model.gguf")
    port = free_port()
    options = f"--host 127.0.0.1 --port {port} --ctx-size {CONTEXT} --n-predict 8 --threads 1"
    command = [program, "--model", model, "--jinja", "--offline", "--parallel", "1"]
    env = inherited_env() | {"OMP_NUM_THREADS": "1"}
    server = Process("llama-server", [*command, *options.split()], folder / "llama.log", env)

    def is_ready():
        assert server.running, server.output()
        with suppress(httpx2.ConnectError):
            return http.get(f"http://127.0.0.1:{port}/health").is_success

    try:
        wait_for(is_ready)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.stop()
