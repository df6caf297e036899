"""Train the grade model, and keep the weights that are fine-tuned on a site."""
