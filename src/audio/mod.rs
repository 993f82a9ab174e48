//! Containers and codecs in, 16 kHz chunks on the media's timeline out.
