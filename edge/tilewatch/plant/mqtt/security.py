"""The station's proof of who it is, and of who the broker is."""

import ssl

from tilewatch.errors import ConfigError
from tilewatch.plant.mqtt.settings import MqttSettings


def tls_context(settings: MqttSettings) -> ssl.SSLContext | None:
    """The broker's certificate and host name are always verified."""
    if not settings.uses_tls:
        return None
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
    except OSError as error:
        raise ConfigError(
            f"Cannot load {settings.ca_file}: {error.strerror}. `mqtt.ca_file` must be a readable PEM file."
        ) from None
    if settings.cert_file:
        try:
            # With no password given, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
        except OSError as error:
            raise ConfigError(
                f"Cannot load the client certificate {settings.cert_file}: {error.strerror}. "
                "`mqtt.cert_file` and `mqtt.key_file` must be a readable PEM pair, with no passphrase."
            ) from None
    return context
