# Look for no card on the login node: every named card is measured, and each job checks its own.
cluster: true
