# Times a step of a model that we did not write. See docs/pytorch.md.
rule transformers_gpt2:
    input:
        checked_kernels,
    output:
        own_table("transformers_gpt2"),
    resources:
        **ON_THE_CARD,
    run:
        sys.path.append("tests/on_gpu")
        from transformers_gpt2 import rows

        with open_card(input, output, key=["model", "mode"]) as card:
            for row in rows():
                card.add_row(kernel="auto", **row)
