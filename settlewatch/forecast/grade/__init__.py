"""The direct method of grading ahead: an attention LSTM, pretrained on simulated buildings."""
