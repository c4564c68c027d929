"""Outside alternatives for the benchmarks. They import nothing from moodgrid."""
