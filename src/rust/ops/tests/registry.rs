//! What the registry and its operators accept and refuse. ops-check covers the results.

use rmpi_ops::{
    entries, Description, Devices, ErrorKind, Kind, Operand, Operator, Result, Shape, Type,
};

fn build(description: &Description) -> Result<Operator> {
    rmpi_ops::build(&Devices::default(), description)
}

fn on_cpu(name: &str) -> Description {
    Description::new(name, Type::Double, Some(Kind::Cpu))
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, words: &str) {
    let error = result.err().expect("a refusal");
    assert_eq!(error.kind, ErrorKind::Argument);
    assert!(error.message.contains(words), "{error}");
}

fn result_shape(description: &Description, shapes: &[Shape]) -> Result<Shape> {
    let zeros = [0.0; 100];
    let operands = shapes
        .iter()
        .map(|shape| Operand::host(&zeros[..shape.elements()], *shape));
    build(description)?.result_shape(&operands.collect::<Result<Vec<_>>>()?)
}

#[test]
fn every_combination_is_registered_once_on_each_device() {
    for entry in entries() {
        let key = (entry.signature.name, entry.input, entry.output);
        let twins =
            entries().filter(|other| (other.signature.name, other.input, other.output) == key);
        assert_eq!(
            twins.map(|twin| twin.device).collect::<Vec<_>>(),
            [Kind::Cpu, Kind::Gpu]
        );
    }
}

#[test]
fn a_builder_refuses_any_other_combination() {
    for (own, entry) in entries().enumerate() {
        for (_, other) in entries().enumerate().filter(|(index, _)| *index != own) {
            let description =
                Description::new(other.signature.name, other.input, Some(other.device));
            assert_refused(
                (entry.build)(
                    &Devices::default(),
                    &Description {
                        output: other.output,
                        ..description
                    },
                ),
                "was asked for",
            );
        }
    }
}

#[test]
fn what_does_not_exist_lists_what_does() {
    assert_refused(
        build(&on_cpu("trsm")),
        "scal, asum, copy, axpy, dot, nrm2, gemm, gemm_batched, syrk",
    );
    assert_refused(
        build(&Description::new("dot", Type::Half, None)),
        "float -> float (gpu)",
    );
    assert_refused(
        build(&Description {
            output: Type::Half,
            ..on_cpu("gemm")
        }),
        "bfloat16 -> float (cpu)",
    );
    assert_refused("int8".parse::<Type>(), "bfloat16");
}

#[test]
fn parameters_are_checked() {
    assert_refused(
        build(&on_cpu("scal").with("beta", 1)),
        "no parameter `beta`; it has alpha",
    );
    assert_refused(
        build(&on_cpu("scal").with("alpha", 1).with("alpha", 2)),
        "twice",
    );
    assert_refused(
        build(&on_cpu("gemm").with("trans.a", f64::NAN)),
        "TRUE or FALSE",
    );
    assert_refused(build(&on_cpu("gemm").with("tf32", true)), "only with float");
    let mixed = Description {
        output: Type::Float,
        ..Description::new("gemm", Type::Half, None)
    };
    assert_refused(build(&mixed.with("half.sums", true)), "only with half");
}

#[test]
fn wrong_shapes_are_shown() {
    let (wide, tall) = (Shape::matrix(2, 3), Shape::matrix(3, 2));
    let (gemm, batched) = (on_cpu("gemm"), on_cpu("gemm_batched"));
    assert_refused(
        result_shape(&gemm, &[wide, wide]),
        "`A` (2 x 3) by `B` (2 x 3)",
    );
    assert_refused(
        result_shape(&gemm.clone().with("trans.b", true), &[wide, tall]),
        "(3 x 2, transposed)",
    );
    assert_refused(
        result_shape(&gemm, &[wide, tall, tall]),
        "`C` is 3 x 2 but the product is 2 x 2",
    );
    assert_refused(
        result_shape(&gemm.clone().with("beta", 1), &[wide, tall]),
        "`C` must be given",
    );
    assert_refused(result_shape(&gemm, &[wide]), "was given 1");
    assert_refused(
        result_shape(&gemm, &[wide.times(2), tall]),
        "gemm_batched takes batches",
    );
    assert_refused(
        result_shape(&batched, &[wide.times(2), tall.times(3)]),
        "(2 x 3 x 2) by `B` (3 x 2 x 3)",
    );
    assert_refused(
        result_shape(&on_cpu("dot"), &[wide, tall]),
        "`x` is 2 x 3 but `y` is 3 x 2",
    );
    assert_refused(Operand::host(&[1.0], wide), "1 numbers do not make a 2 x 3");
}

#[test]
fn a_result_too_large_for_memory_is_an_error() {
    let factors = [Shape::matrix(1 << 40, 0), Shape::matrix(0, 1 << 40)]
        .map(|shape| Operand::host(&[], shape).unwrap());
    let error = build(&on_cpu("gemm"))
        .unwrap()
        .to_device(&factors)
        .err()
        .unwrap();
    assert_eq!(error.kind, ErrorKind::OutOfMemory);
}
