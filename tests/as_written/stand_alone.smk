# Holds the times of `gemm-ladder try` against a stand-alone program's. See docs/own_kernel.md.
rule stand_alone:
    input:
        checked_kernels,
    output:
        own_table("stand_alone"),
    resources:
        **ON_THE_CARD,
    run:
        sys.path.append("tests")
        from as_written.stand_alone import rows

        with open_card(input, output, key=["code", "size"]) as card:
            for row in rows():
                card.add_row(**row)
