"""Ratios of errors between methods, and their Markdown tables."""

import numpy as np
import pandas as pd

from .run import OURS

__all__ = ["compute_ratios", "format_report", "summarize_ratios"]


def compute_ratios(errors: pd.DataFrame, method: str = OURS) -> pd.DataFrame:
    """Divide the mean error of ``method`` by each other method's, for each target and size.

    Each ratio uses the samples on which both methods succeeded, and is NaN if there are none.
    The column ``best peer`` holds the largest ratio of its row.
    """
    keys = ["target", "n", "repeat"]
    wide = errors.pivot(index=keys, columns="method", values="error")
    columns = {}
    for peer in errors["method"].unique():
        if peer != method:
            means = wide[[method, peer]].dropna().groupby(["target", "n"]).mean()
            columns[peer] = means[method] / means[peer]
    cases = pd.MultiIndex.from_frame(errors[["target", "n"]].drop_duplicates())
    table = pd.DataFrame(columns).reindex(cases)
    table["best peer"] = table.max(axis=1)
    return table


def _compute_geometric_mean(table: pd.DataFrame, by: str) -> pd.DataFrame:
    return table.apply(np.log).groupby(by, sort=False).mean().apply(np.exp)


def summarize_ratios(errors: pd.DataFrame, method: str = OURS) -> pd.DataFrame:
    """Give the geometric mean of the ratios to each peer, for each size and over all cases."""
    table = compute_ratios(errors, method)
    means = _compute_geometric_mean(table, "n").rename(index="N = {}".format)
    means.loc["all"] = np.exp(table.apply(np.log).mean())
    return means.T


def _format_table(table: pd.DataFrame, corner: str) -> str:
    rows = [[corner, *table.columns], ["---", *["---:"] * table.shape[1]], *table.itertuples()]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)


def _format_ratio(ratio: float) -> str:
    if np.isnan(ratio):
        return "failed"
    return f"**{ratio:.2f}**" if ratio > 1 else f"{ratio:.2f}"


def format_report(errors: pd.DataFrame, method: str = OURS) -> str:
    """Write the overall ratios, the ratios for each target and the failure counts."""
    table = compute_ratios(errors, method)
    failures = errors.groupby("method", sort=False)["failure"].agg(failures="count", samples="size")
    blocks = [
        f"## Error of {method} relative to each peer",
        "Geometric means, over targets and sizes, of the ratio of mean squared Hellinger errors.",
        f"Bold marks a loss for {method}. The best peer is chosen for each target and size.",
        _format_table(summarize_ratios(errors, method).map(_format_ratio), "Peer"),
        "## By target",
        _format_table(_compute_geometric_mean(table, "target").map(_format_ratio), "Target"),
    ]
    if "GetDist" in table and table["GetDist"].notna().any():
        target, size = table["GetDist"].idxmax()
        worst = table["GetDist"].max()
        blocks.append(f"The worst case against GetDist is {target} at N = {size}: {worst:.2f}.")
    blocks += [
        "## Failures",
        "A sample on which either method failed is left out of their ratio.",
        _format_table(failures, "Method"),
    ]
    return "\n\n".join(blocks)
