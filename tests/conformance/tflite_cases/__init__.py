"""One-operator TFLite models: every supported builtin, over its options."""

from tests.conformance.tflite_cases import plain, quantized, recurrent, selection

CASES = [
    case
    for module in (plain, quantized, recurrent, selection)
    for family in module.FAMILIES
    for case in family()
]
