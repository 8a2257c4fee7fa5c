"""Define and train the pitch tracker and the EGG network, which `eggpro.neural` runs, and plot their comparison."""
