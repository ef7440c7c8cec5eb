//! The storing calls in one line each.

use tonic::transport::Channel;
use tonic::{Response, Status};

use crate::support::pb::signature_service_client::SignatureServiceClient;
use crate::support::pb::tensor_service_client::TensorServiceClient;
use crate::support::{Server, detail, named, pb, text};

#[derive(Clone)]
pub struct Calls(pub Channel);

impl Calls {
    pub fn to(server: &Server) -> Self {
        Self(server.channel())
    }

    pub fn tensors(&self) -> TensorServiceClient<Channel> {
        TensorServiceClient::new(self.0.clone())
    }

    pub fn signatures(&self) -> SignatureServiceClient<Channel> {
        SignatureServiceClient::new(self.0.clone())
    }

    pub async fn create(&self, name: &str, tensor: &str) -> Result<pb::CreateTensorResponse, Status> {
        self.tensors().create_tensor(creation(name, tensor)).await.map(Response::into_inner)
    }

    pub async fn batch(&self, requests: Vec<pb::CreateTensorRequest>, replace_prefix: &str) -> Result<i64, Status> {
        let request = pb::BatchCreateTensorsRequest { requests, replace_prefix: replace_prefix.into() };
        Ok(self.tensors().batch_create_tensors(request).await?.into_inner().stored)
    }

    /// Stores the same tensor under each name.
    pub async fn fill(&self, names: &[&str]) {
        self.batch(names.iter().map(|name| creation(name, "f32[2]")).collect(), "").await.unwrap();
    }

    pub async fn describe(&self, tensor: Option<pb::TensorRef>) -> Result<pb::DescribeResponse, Status> {
        self.tensors().describe(pb::DescribeRequest { tensor }).await.map(Response::into_inner)
    }

    pub async fn shape(&self, name: &str) -> Result<Vec<i64>, Status> {
        Ok(self.describe(named(name)).await?.spec.unwrap().shape)
    }

    /// One `Query` for the shape of each tensor.
    pub async fn shapes(&self, tensors: Vec<Option<pb::TensorRef>>) -> Vec<Result<Vec<i64>, pb::Reason>> {
        let ask = |tensor| pb::question::Kind::GetShape(pb::GetShapeRequest { tensor, ..Default::default() });
        let questions = tensors.into_iter().map(|tensor| pb::Question { kind: Some(ask(tensor)) }).collect();
        let answers = self.tensors().query(pb::QueryRequest { questions }).await.unwrap().into_inner().answers;
        let read = |answer: pb::Answer| match answer.kind.unwrap() {
            pb::answer::Kind::GetShape(response) => Ok(response.shape),
            pb::answer::Kind::Error(error) => Err(error.reason()),
            other => panic!("{other:?}"),
        };
        answers.into_iter().map(read).collect()
    }

    pub async fn page(&self, prefix: &str, page_size: i32, token: &str) -> Result<pb::ListTensorsResponse, Status> {
        let request = pb::ListTensorsRequest { prefix: prefix.into(), page_size, page_token: token.into() };
        self.tensors().list_tensors(request).await.map(Response::into_inner)
    }

    pub async fn pages(&self, prefix: &str, page_size: i32) -> Vec<Vec<String>> {
        let mut pages = Vec::new();
        let mut token = String::new();
        loop {
            let page = self.page(prefix, page_size, &token).await.unwrap();
            pages.push(page.tensors.into_iter().map(|tensor| tensor.name).collect());
            token = page.next_page_token;
            if token.is_empty() {
                return pages;
            }
        }
    }

    pub async fn names(&self, prefix: &str) -> Vec<String> {
        self.pages(prefix, 0).await.concat()
    }

    pub async fn summary(&self, prefix: &str, group_depth: i32) -> Result<pb::SummarizeTensorsResponse, Status> {
        let request = pb::SummarizeTensorsRequest { prefix: prefix.into(), group_depth };
        self.tensors().summarize_tensors(request).await.map(Response::into_inner)
    }

    /// How many tensors and elements are under a prefix.
    pub async fn count(&self, prefix: &str) -> (i64, i64) {
        let total = self.summary(prefix, 0).await.unwrap().total.unwrap();
        (total.count, total.numel.unwrap().upper_bound.unwrap())
    }

    pub async fn delete(&self, name: &str, allow_missing: bool) -> Result<(), Status> {
        self.tensors().delete_tensor(pb::DeleteTensorRequest { name: name.into(), allow_missing }).await.map(drop)
    }

    pub async fn purge(&self, prefix: &str) -> Result<i64, Status> {
        Ok(self.tensors().purge_tensors(pb::PurgeTensorsRequest { prefix: prefix.into() }).await?.into_inner().deleted)
    }

    /// Stores a signature with the one input `x`.
    pub async fn put_signature(&self, name: &str, input: &str) -> Result<pb::Signature, Status> {
        let port = pb::Port {
            name: "x".into(),
            source: Some(pb::port::Source::Text(input.into())),
            is_optional: false,
            ..Default::default()
        };
        let signature = Some(pb::Signature { inputs: vec![port], ..Default::default() });
        let response =
            self.signatures().put_signature(pb::PutSignatureRequest { name: name.into(), signature }).await?;
        Ok(response.into_inner().signature.unwrap())
    }

    pub async fn signature(&self, name: &str) -> Result<pb::Signature, Status> {
        let response = self.signatures().get_signature(pb::GetSignatureRequest { name: name.into() }).await?;
        Ok(response.into_inner().signature.unwrap())
    }
}

pub fn creation(name: &str, tensor: &str) -> pb::CreateTensorRequest {
    pb::CreateTensorRequest { name: name.into(), tensor: text(tensor) }
}

/// `count` vectors of `size` elements, named by the prefix and a number.
pub fn vectors(prefix: &str, count: i64, size: i64) -> Vec<pb::CreateTensorRequest> {
    (0..count).map(|index| creation(&format!("{prefix}{index:05}"), &format!("u8[{size}]"))).collect()
}

/// Tensors that take about 90,000 steps to read, and a whole proof more to bound.
pub fn hard_to_bound(prefix: &str, count: i64) -> Vec<pb::CreateTensorRequest> {
    let tensor = "f32[(a*a+b)%(c+3)+(a-b)**2](symbols=(a<=100000,b<=100000,c<=100000))";
    (0..count).map(|index| creation(&format!("{prefix}{index:05}"), tensor)).collect()
}

/// Checks why a call was refused and what it blames, and returns the message.
#[track_caller]
pub fn refused<T>(result: Result<T, Status>, reason: pb::Reason, subject: &str) -> String {
    let detail = detail(&result.err().expect("the call should fail"));
    assert_eq!((detail.reason(), detail.subject.as_str()), (reason, subject), "{}", detail.message);
    detail.message
}

#[track_caller]
pub fn reason<T>(result: Result<T, Status>) -> pb::Reason {
    detail(&result.err().expect("the call should fail")).reason()
}

#[track_caller]
pub fn assert_says(message: &str, words: &[&str]) {
    assert!(words.iter().all(|word| message.contains(word)), "expected {words:?} in: {message}");
}
