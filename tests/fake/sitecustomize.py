"""Python runs this at start-up in every job of a workflow test: it swaps the card at its seam."""

import atexit
import gc
import os
import sys

# These processes live for seconds, and would spend a third of them looking for garbage.
gc.disable()
atexit.register(gc.freeze)


def put_in_fakes():
    # The other jobs never reach the seam, and start faster without it.
    if any(
        word in " ".join(sys.orig_argv)
        for word in ("snakemake", "build/params", "launch_once", "cli.try_", "identify_card")
    ):
        import fake_gpu

        from gemm_ladder.study import gpu

        vars(gpu).update(fake_gpu.SEAM)

    if ".report:render_report" in sys.orig_argv:
        import fake_pictures
        import template_cache

        from gemm_ladder.study.jobs import report

        template_cache.Environment.compile = template_cache.compile_template
        vars(report).update(fake_pictures.stand_ins(os.environ.get("FAKE_FOR", "")))


if sys.orig_argv[1:2] == ["-m"] and (address := os.environ.get("WARM_START")):
    import warm_start

    warm_start.hand_over(address)
put_in_fakes()
