"""Races as Markdown tables and as a chart."""

import re
from statistics import geometric_mean

from racing import US
from sections import SECTIONS


def speedup(race):
    return min(time for name, time in race.nanoseconds.items() if name != US) / race.nanoseconds[US]


def table(section, races):
    names = list(dict.fromkeys(name for race in races for name in race.nanoseconds))
    has_losses = len(races[0].losses) > 1
    lines = [[f"ns per {section.unit}", *names, "Speed-up", *["Losses"] * has_losses]]
    lines.append(["---", *["---:"] * (len(lines[0]) - 1)])
    for race in races:
        times = [race.nanoseconds.get(name) for name in names]
        cells = ["" if t is None else f"{t:,.0f}" if t >= 100 else f"{t:.1f}" for t in times]
        losses = (
            [f"{min(race.losses.values()):.3g}–{max(race.losses.values()):.3g}"]
            if has_losses
            else []
        )
        lines.append([race.case, *cells, f"{speedup(race):.2f}", *losses])
    mean = geometric_mean(map(speedup, races))
    lines.append(["Geometric mean", *[""] * len(names), f"**{mean:.2f}**", *[""] * has_losses])
    return f"### {section.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def chart(results, path):
    from matplotlib.figure import Figure

    results = {name: races for name, races in results.items() if name != "peak"}
    figure = Figure(figsize=(8, 1 + 0.45 * len(results)), dpi=110, layout="constrained")
    axes = figure.subplots()
    for row, races in enumerate(results.values()):
        ratios = [speedup(race) for race in races]
        axes.plot(ratios, [row] * len(ratios), "o", color="tab:blue", alpha=0.45)
        axes.plot(geometric_mean(ratios), row, "|", color="black", markersize=18, markeredgewidth=2)
    axes.axvline(1, color="tab:red", linewidth=1)
    axes.set_xscale("log")
    axes.set_xticks([0.5, 1, 2, 4, 8, 16, 32], ["½", "1", "2", "4", "8", "16", "32"])
    axes.set_yticks(range(len(results)), [SECTIONS[name].title for name in results])
    axes.set_xlabel("times the fastest peer's speed (dots: cases; bar: geometric mean)")
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.grid(axis="x", alpha=0.3)
    figure.savefig(path)


def publish(results, folder):
    page = folder / "speed.md"
    tables = "\n".join(table(SECTIONS[name], races) for name, races in results.items())
    marked = r"(?s)(?<=<!-- tables -->\n).*(?=<!-- end of tables -->)"
    page.write_text(re.sub(marked, lambda _: tables, page.read_text("utf-8")), "utf-8")
    chart(results, folder / "images" / "speed.png")
