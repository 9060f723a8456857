"""Each plot is described once, as charts. The report draws them as SVG, `plot_*` by matplotlib."""
