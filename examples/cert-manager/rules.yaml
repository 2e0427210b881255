# yaml-language-server: $schema=../../crates/rules/src/schema.json
name: certificates.cert-manager.io
crd: crd-certificates.yaml

conversions:
  - from: v1alpha2
    to: v1alpha3
    rules:
      - move: {from: spec.organization, to: spec.subject.organizations}

  - from: v1alpha3
    to: v1beta1
    rules:
      - move: {from: spec.keyAlgorithm, to: spec.privateKey.algorithm, values: {rsa: RSA, ecdsa: ECDSA}}
      - move: {from: spec.keyEncoding, to: spec.privateKey.encoding, values: {pkcs1: PKCS1, pkcs8: PKCS8}}
      - move: {from: spec.keySize, to: spec.privateKey.size}

  - from: v1beta1
    to: v1
    rules:
      - rename:
          spec.uriSANs: spec.uris
          spec.emailSANs: spec.emailAddresses
---
name: issuers.cert-manager.io
crd: crd-issuers.yaml

conversions:
  - {from: v1alpha2, to: v1alpha3}

  - from: v1alpha3
    to: v1beta1
    rules:
      - within: spec.acme.solvers[*].dns01
        rules:
          - rename: {acmedns: acmeDNS, azuredns: azureDNS, clouddns: cloudDNS}

  - {from: v1beta1, to: v1}
