"""Makes the forms of a model. Each function takes the model and an empty folder to fill."""
