"""The results as a Markdown table."""

from bench.jobs import FLOOR


def results_table(jobs, contestants, medians):
    names = [contestant.name for contestant in contestants]
    peers = [contestant.name for contestant in contestants if contestant.requirements]
    rows = []
    for job in jobs:
        figures = {name: medians[job, name] for name in names if (job, name) in medians}
        rivals = [figures[name] for name in ([FLOOR] if job.baseline == FLOOR else peers) if name in figures]
        ratio = figures["flowtool"] / min(rivals) if rivals and "flowtool" in figures else None
        met = "" if ratio is None else "yes" if ratio <= job.target else "no"
        cells = [figure(figures.get(name)) for name in names]
        rows.append([job.title, *cells, f"{ratio:.2f}" if ratio else "", f"{job.target} x {job.baseline}", met])
    return markdown(["Job (median ms)", *names, "Ratio", "Target", "Met"], rows)


def markdown(heading, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *rows])


def figure(value):
    if value is None:
        return ""
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"
