"""`python -m gemm_ladder.study.jobs .NAME WORDS` calls that module's `main` with the words.

If `main` has `params`, the first word names the file that holds them.
"""

import gc
import sys
from importlib import import_module
from pathlib import Path
from typing import get_type_hints

from gemm_ladder.core.errors import exit_without_traceback
from gemm_ladder.core.files import read_text

# They live for seconds, and would spend a good part of them looking for garbage.
RENDERING = (".plot_figures", ".render_pages", ".render_web_page", ".readme")

name, *words = sys.argv[1:]
main = import_module(name, __package__).main
if name in RENDERING:
    gc.disable()
with exit_without_traceback():
    if params := get_type_hints(main).get("params"):
        words[0] = params.model_validate_json(read_text(Path(words[0])))
    main(*words)
if name in RENDERING:
    gc.freeze()  # or Python looks once more as it ends
