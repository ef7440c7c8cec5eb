//! What an import keeps beside a model's tensors and signature.

use super::Place;
use crate::cli::files::Folder;
use crate::cli::run::{local, remote};

suite!([memory, sqlite, postgres]: [a_model_lasts_as_long_as_its_tensors_and_its_signature]);

mod upgrade {
    use super::a_store_with_no_table_of_models_gets_one;

    suite!([sqlite, postgres]: [a_store_with_no_table_of_models_gets_one]);
}

const BERT: &str = "conformance/graphs/models/bert.ts14.onnx";
const FIT: [&str; 4] = ["fit", "m", "--memory", "1GiB"];

fn fit_of_the_file() -> String {
    local(&["fit", BERT, "--memory", "1GiB"]).ok()
}

async fn a_model_lasts_as_long_as_its_tensors_and_its_signature(place: Place) {
    let server = place.serve();
    let import = || remote(&server, &["import", BERT, "--name", "m"]).ok();
    import();
    remote(&server, &["import", BERT, "--name", "m2"]).ok();
    remote(&server, &["delete", "--prefix", "m2/"]).ok();
    assert_eq!(remote(&server, &FIT).ok(), fit_of_the_file());

    remote(&server, &["delete", "--prefix", "m/"]).ok();
    remote(&server, &FIT).fails(1, "no weights");
    import();
    remote(&server, &["delete", "--signature", "m"]).ok();
    remote(&server, &FIT).fails(1, "no model is stored");

    // The weights of one model must not be joined to the signature of another.
    import();
    let folder = Folder::new();
    let other = folder.write("other.json", r#"{"inputs": [{"name": "x", "text": "f32[n]"}], "peakNbytes": ["4*n"]}"#);
    remote(&server, &["import", &other, "--name", "m"]).ok();
    remote(&server, &FIT).fails(1, "no weights");
    import();
    let signature = Some(crate::support::pb::Signature::default());
    server
        .signatures()
        .put_signature(crate::support::pb::PutSignatureRequest { name: "m".into(), signature })
        .await
        .unwrap();
    remote(&server, &FIT).fails(1, "no weights");
}

async fn a_store_with_no_table_of_models_gets_one(place: Place) {
    place.serve().stop().await;
    place.execute("DROP TABLE {models}");
    let server = place.serve();
    remote(&server, &["import", BERT, "--name", "m"]).ok();
    server.stop().await;
    assert_eq!(remote(&place.serve(), &FIT).ok(), fit_of_the_file());
}
