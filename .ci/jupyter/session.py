"""A running notebook kernel, and checks on what its cells put out."""

import html
import re
import subprocess
import time

from jupyter_client.manager import start_new_kernel

TIMEOUT = 180


class Session:
    def __enter__(self):
        self.manager, self.client = start_new_kernel(kernel_name="gocuda", stdout=subprocess.DEVNULL)
        return self

    def __exit__(self, *_):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)

    def run(self, code, interrupt_on=None):
        """Returns a cell's outputs in the form that a notebook file has."""
        outputs = []

        def collect(message):
            kind, content = message["msg_type"], message["content"]
            if kind == "stream" and outputs and outputs[-1].get("name") == content["name"]:
                outputs[-1]["text"] += content["text"]
            elif kind in ("stream", "display_data", "execute_result", "error"):
                content.pop("transient", None)
                if "data" in content:
                    content["metadata"] = content.get("metadata") or {}
                outputs.append({"output_type": kind, **content})
            if interrupt_on and interrupt_on in content.get("text", ""):
                time.sleep(0.1)
                self.manager.interrupt_kernel()

        try:
            self.client.execute_interactive(code, output_hook=collect, timeout=TIMEOUT, allow_stdin=False)
        except TimeoutError:
            raise AssertionError(f"no answer (kernel alive: {self.manager.is_alive()}) to:\n{code}") from None
        return outputs

    def expect(self, code, *patterns, **options):
        verify(code, self.run(code, **options), patterns)


def verify(code, outputs, patterns):
    """Each pattern must match some output, and each error or warning some pattern."""
    found = [(output, text) for output in outputs for text in texts(output)]
    for pattern in patterns:
        if not any(re.search(pattern, text, re.S) for _, text in found):
            raise AssertionError(f"no output matches {pattern!r}:\n{code}\n{[text[:2000] for _, text in found]}")
    for output, text in found:
        # An error that a cell returns is an ordinary result, which starts with its package's name.
        failure = output["output_type"] == "error" or output.get("name") == "stderr" or re.match(r"[a-z]+: ", text)
        if failure and not any(re.search(pattern, text, re.S) for pattern in patterns):
            raise AssertionError(f"unexpected failure:\n{code}\n{text}")


def texts(output):
    """Yields what a reader sees of each form of an output."""
    if "data" not in output:
        yield "".join(output.get("text") or output.get("evalue", ""))
    for kind, value in output.get("data", {}).items():
        value = "".join(value)
        if kind in ("text/html", "image/svg+xml"):
            value = " ".join(html.unescape(re.sub(r"<[^>]*>", " ", value)).split())
        yield value
