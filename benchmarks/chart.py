"""Draws the table against peers."""

from matplotlib.figure import Figure

from benchmarks.peers import PEERS

COLOURS = {"Floor": "#c9ccd1", "blockfold": "#0b7a75"} | dict(
    zip(PEERS, ("#e3a857", "#cf7b5b", "#8d6a9f"), strict=True)
)
TITLES = {"text": "Text, 20,000 deltas", "args": "Tool arguments, 160 KB (LangChain: 10 KB)"}


def draw(table, path):
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    rows = [dict(zip(table.columns, row, strict=True)) for row in table.rows]
    for axes, (kind, title) in zip(figure.subplots(1, 2, sharey=True), TITLES.items(), strict=True):
        shown = [row for row in rows if row["Deltas"] == kind and row["Reads"] == "one event"]
        for place, (name, colour) in enumerate(COLOURS.items()):
            positions = [group + (place - 2) / 6 for group in range(len(shown))]
            bars = axes.barh(positions, [row[name].value for row in shown], 1 / 6.6, color=colour, label=name)
            axes.bar_label(bars, [str(row[name]) for row in shown], padding=3, fontsize=8)
        axes.set_yticks(range(len(shown)), [row["Dialect"] for row in shown])
        axes.set(title=title, xlabel="CPU µs for each event, with the mock transport (less is better)")
        axes.margins(x=0.14)
        axes.spines[["top", "right"]].set_visible(False)
    axes.invert_yaxis()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=len(COLOURS), frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
