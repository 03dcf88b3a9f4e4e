"""The certificate learner. docs/certificate.md has the idea, and certificate-proof.md the proof."""
