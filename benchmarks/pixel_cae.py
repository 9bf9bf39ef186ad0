"""The baseline: a plain convolutional autoencoder, scored by how badly it restores the pixels."""

import cv2
import keras
import numpy as np
from sklearn.metrics import roc_auc_score

from tilewatch.dataset.images import read_image

SIDE = 128
STEPS, BATCH = 800, 16


def _pictures(samples):
    reduced = [cv2.resize(read_image(s.path), (SIDE, SIDE), interpolation=cv2.INTER_AREA) for s in samples]
    return np.array(reduced, np.float32).reshape(len(samples), SIDE, SIDE, -1) / 255


def _network(channels):
    layers = [keras.Input((SIDE, SIDE, channels))]
    layers += [keras.layers.Conv2D(width, 4, 2, "same", activation="relu") for width in (16, 32, 32, 16)]
    layers += [keras.layers.Conv2DTranspose(width, 4, 2, "same", activation="relu") for width in (32, 32, 16)]
    return keras.Sequential([*layers, keras.layers.Conv2DTranspose(channels, 4, 2, "same")])


def image_auroc(training, testing):
    keras.utils.set_random_seed(0)
    good, unseen = _pictures([s for s in training if not s.defective]), _pictures(testing)
    network = _network(good.shape[-1])
    network.compile(keras.optimizers.Adam(2e-3), "mse")
    network.fit(good, good, BATCH, epochs=max(1, STEPS * BATCH // len(good)), verbose=0)
    errors = np.square(network.predict(unseen, verbose=0) - unseen).mean(axis=-1)
    scores = [cv2.GaussianBlur(error, (0, 0), 2).max() for error in errors]
    return roc_auc_score([s.defective for s in testing], scores)
