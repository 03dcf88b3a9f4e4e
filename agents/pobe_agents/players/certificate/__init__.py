"""The certificate learner; docs/certificate.md has the idea, the notation and the proof."""
