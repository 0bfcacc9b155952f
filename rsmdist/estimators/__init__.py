"""The scikit-learn face of features and models, and the saved model."""
