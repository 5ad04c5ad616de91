"""A key and its certificate, from Terraform's `tls` provider. First run:

resmon plugin install tf-tls
resmon gen python tls > tf_tls.py
"""

import resmon
from tf_tls import TlsPrivateKey, TlsSelfSignedCert


def program() -> None:
    key = TlsPrivateKey("key", algorithm="ED25519")
    certificate = TlsSelfSignedCert(
        "certificate",
        private_key_pem=key.private_key_pem,
        dns_names=["localhost"],
        allowed_uses=["digital_signature", "server_auth"],
        validity_period_hours=24 * 90,
    )
    # The provider marks the key as secret, so only its owner can read that file.
    for name, pem in {"key": key.private_key_pem, "certificate": certificate.cert_pem}.items():
        resmon.Resource("resmon:local:File", name, {"path": f"out/{name}.pem", "content": pem})
    resmon.export("expires", certificate.validity_end_time)


resmon.run(program)
