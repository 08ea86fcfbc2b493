"""Differential equations from measured trajectories. Start with `search`.

What is looked for
    `system` holds equations as flows, which `prior` prices.
The data
    `series` has the trajectories, and `smoothing` a first curve through them.
Proposing, by linear algebra
    `integral_form` makes a sum of entries of the `dictionary` a linear regression, `subsets` solves that,
    and `proposing` joins the three. `editing` changes a fitted system in small ways.
Judging, by simulation
    `integrating` runs systems through the kernel, `shooting` fits them, and `likelihood` scores them.
The result
    `finish` spells the winner as formulas with standard errors, which `simulating` and `plots` use.
"""
