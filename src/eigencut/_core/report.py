"""What a fit did, in plain language."""

import textwrap
from dataclasses import dataclass, field

_LISTED = 12


@dataclass(frozen=True, repr=False)
class Report:
    """`str(report)` is the text. Every field is plain JSON data, and part of the model file."""

    n_rows: int
    n_columns: int | None  # None for a precomputed graph.
    method: str
    assign_labels: str | None = None
    cluster_sizes: list[int] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    residuals: list[float] = field(default_factory=list)
    runners_up: list[int] = field(default_factory=list)  # Other good values of k, best first.
    n_constraints: int = 0
    broken_constraints: int = 0

    def __str__(self) -> str:
        parts = [self._summary()]
        if self.runners_up:
            parts.append(f"Runners-up for the number of clusters: {', '.join(map(str, self.runners_up))}.")
        if self.n_constraints:
            parts.append(f"Constraints: {self.broken_constraints:,} of {self.n_constraints:,} broken.")
        if self.residuals:
            parts.append(
                f"Largest residual of {len(self.residuals)} eigenvectors: {max(self.residuals):.1e}."
            )
        times = [f"{stage}: {seconds:.2f} s" for stage, seconds in self.seconds.items()]
        for title, lines in (("Worth knowing", self.findings), ("Choices", self.choices), ("Time", times)):
            if lines:
                items = (
                    textwrap.fill(x, 100, initial_indent="  - ", subsequent_indent="    ") for x in lines
                )
                parts.append("\n".join([f"{title}:", *items]))
        return "\n".join(parts)

    __repr__ = __str__

    def _summary(self) -> str:
        data = f"a graph of {self.n_rows:,} nodes"
        if self.n_columns is not None:
            data = f"{self.n_rows:,} rows × {self.n_columns:,} columns"
        how = f'in {sum(self.seconds.values()):.2f} s with method "{self.method}"'
        count = len(self.cluster_sizes)
        if not count:
            return f"Embedded {data} {how}."
        sizes = "; ".join(f"{size:,}" for size in self.cluster_sizes[:_LISTED])
        sizes += f"; … {self.cluster_sizes[-1]:,}" if count > _LISTED else ""
        clusters = "1 cluster" if count == 1 else f"{count} clusters"
        return f'Found {clusters} in {data} {how} and labels by "{self.assign_labels}".\nSizes: {sizes}.'
