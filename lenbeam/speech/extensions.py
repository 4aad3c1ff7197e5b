"""The extensions of the files that hold sound or video."""

_MEDIA = """
    .aac .ac3 .aif .aifc .aiff .amr .ape .au .caf .dts .eac3 .flac .m4a .m4b .mka .mp2 .mp3 .mpga
    .oga .ogg .opus .sph .spx .w64 .wav .weba .wma .wv
    .3g2 .3gp .asf .avi .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .vob .webm .wmv
"""
MEDIA_EXTENSIONS = frozenset(_MEDIA.split())
