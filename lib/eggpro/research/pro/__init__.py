"""The PRO paper's DCNN baseline, noise grid, figures and claims. The method itself is `eggpro.pitch.pro`."""
