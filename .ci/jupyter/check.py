"""Runs notebooks through the installed kernel, and then what users do to a kernel besides.

A cell's metadata may have "expect", a list of regular expressions that its outputs must match, both as they were
saved and as they come out now.
"""

import argparse
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cells
from session import Session, verify


def run_notebook(path, save):
    notebook = json.loads(path.read_text(encoding="utf-8"))
    code_cells = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    with Session() as session:
        for count, cell in enumerate(code_cells, 1):
            code, patterns = "".join(cell["source"]), cell["metadata"].get("expect", [])
            outputs = session.run(code)
            verify(code, outputs, patterns)
            if save:
                cell.update(outputs=outputs, execution_count=count)
            verify("(as saved)\n" + code, cell["outputs"], patterns)
    if save:
        path.write_text(json.dumps(notebook, indent=1, sort_keys=True, ensure_ascii=False) + "\n", encoding="utf-8")


def attempt(name, check, *args):
    start, verdict = time.monotonic(), "ok"
    try:
        check(*args)
    except AssertionError as failure:
        verdict = f"FAIL\n{failure}"
    print(f"{name} ({time.monotonic() - start:.0f} s): {verdict}", flush=True)
    return verdict == "ok"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packages", required=True, help="the import paths of the public packages")
    parser.add_argument("--save", action="store_true", help="write the new outputs to the notebooks")
    parser.add_argument("notebooks", nargs="*", type=Path)
    args = parser.parse_args()
    checks = [("imports", cells.imports, args.packages.split()), ("features", cells.features)]
    checks += [(path.name, run_notebook, path, args.save) for path in args.notebooks]
    with ThreadPoolExecutor(3) as pool:
        return 0 if all(list(pool.map(lambda check: attempt(*check), checks))) else 1


if __name__ == "__main__":
    sys.exit(main())
