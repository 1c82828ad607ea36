"""The one training loop, which knows no model.

Read `task.py` for what a model is, `recipe.py` for how it is trained, and `step.py` for the step that is vmapped over
seeds. `trainer.py` feeds that step, and `loop.py` runs the epochs.
"""
