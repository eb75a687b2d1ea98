//! Our own steps of a plan as bytes. They are CBOR, since JSON has no NaN.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::{self, PhysicalExprNode};
use http::HeaderMap;
use lake_engine::OpenOptions;
use lake_engine::arrow::datatypes::Schema;
use lake_engine::datafusion::common::{DataFusionError, Result, exec_datafusion_err, not_impl_err};
use lake_engine::datafusion::execution::TaskContext;
use lake_engine::datafusion::physical_plan::ExecutionPlan;
use lake_engine::hosting::{OnceExec, PackedScan, ScanParts, Setup};
use prost::Message;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::VERSION;

/// datafusion-distributed asks no codec of ours about functions, and finds them only by name. So they
/// go ahead of the plan, in this header.
pub(super) const SETUP: &str = "lake-setup";
const RELEASE: &str = "lake-version";
/// Types nest as deeply as SQL allows, and each level is several of CBOR's.
const MOST_LEVELS: usize = 4096;

#[derive(Debug)]
pub(super) struct Codec(pub(super) OpenOptions);

#[derive(Serialize, Deserialize)]
enum Step {
    Once,
    Scan { scan: Box<PackedScan>, schema: Vec<u8>, filters: Vec<Option<Vec<u8>>> },
}

fn unreadable(why: impl std::fmt::Display) -> DataFusionError {
    exec_datafusion_err!("a plan cannot be sent or read: {why}")
}

fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    ciborium::de::from_reader_with_recursion_limit(bytes, MOST_LEVELS).map_err(unreadable)
}

pub(super) fn headers(setup: &Setup) -> Result<HeaderMap> {
    let (mut headers, mut bytes) = (HeaderMap::new(), Vec::new());
    ciborium::into_writer(setup, &mut bytes).map_err(unreadable)?;
    headers.insert(SETUP, STANDARD_NO_PAD.encode(bytes).try_into().map_err(unreadable)?);
    headers.insert(RELEASE, VERSION.try_into().map_err(unreadable)?);
    Ok(headers)
}

pub(super) fn setup(headers: &HeaderMap) -> Result<Setup> {
    let text =
        headers.get(SETUP).filter(|_| headers.get(RELEASE).is_some_and(|own| own == VERSION));
    let text = text.ok_or_else(|| unreadable(format!("it is not from lake {VERSION}")))?;
    read(&STANDARD_NO_PAD.decode(text).map_err(unreadable)?)
}

impl PhysicalExtensionCodec for Codec {
    fn try_encode(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let step = match ScanParts::of(&plan) {
            Some(ScanParts { scan, schema, filters }) => {
                let encode =
                    |own| Ok(converter.physical_expr_to_proto(&own, self)?.encode_to_vec());
                Step::Scan {
                    scan: Box::new(scan),
                    schema: protobuf::Schema::try_from(&*schema)?.encode_to_vec(),
                    filters: filters
                        .into_iter()
                        .map(|own| own.map(encode).transpose())
                        .collect::<Result<_>>()?,
                }
            }
            None if plan.is::<OnceExec>() => Step::Once,
            None => return not_impl_err!("{} cannot be sent", plan.name()),
        };
        ciborium::into_writer(&step, bytes).map_err(unreadable)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let (scan, schema, filters) = match (read(bytes)?, inputs) {
            (Step::Once, [input]) => return Ok(Arc::new(OnceExec(Arc::clone(input)))),
            (Step::Scan { scan, schema, filters }, []) => (*scan, schema, filters),
            _ => return Err(unreadable("a step has the wrong number of inputs")),
        };
        let schema = Schema::try_from(&protobuf::Schema::decode(&*schema).map_err(unreadable)?)?;
        let context = PhysicalPlanDecodeContext::new(context, self);
        let decode = |place: usize| {
            let Some(Some(bytes)) = filters.get(place) else { return Ok(None) };
            let node = PhysicalExprNode::decode(&**bytes).map_err(unreadable)?;
            converter.proto_to_physical_expr(&node, &schema, &context).map(Some)
        };
        let filters = [decode(0)?, decode(1)?];
        Ok(ScanParts { scan, schema: Arc::new(schema), filters }.into_plan(&self.0))
    }
}
