"""Benchmarks print Markdown, ready for the docs."""


def percent(share):
    return f"{100 * share:.1f}"


def print_table(title, header, rows):
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    print(f"\n{title}\n", *(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n", flush=True)
