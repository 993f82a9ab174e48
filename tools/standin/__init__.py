"""Small trained models that stand in for SenseVoiceSmall in tests. docs/testing.md says what they can show."""
