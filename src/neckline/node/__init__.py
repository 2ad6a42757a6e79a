"""The DICOM node: scans come in, are contoured and go out, with nobody at the keyboard."""
