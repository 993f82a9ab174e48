//! Tests of whole streams, from bytes to chunks.
