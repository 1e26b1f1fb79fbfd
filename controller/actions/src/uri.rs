//! `uri`: encodes the body, which may name files on the controller.

use std::io::Read;

use base64::Engine;
use hostwright_catalog::Bound;
use hostwright_engine::{Context, INLINE_LIMIT, Request, offer_bytes};
use hostwright_lang::{Error, Result, Value, json};
use hostwright_proto::uri::Format;
use hostwright_proto::{self as proto, task};
use hostwright_transport::Offer;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::copy;

const IN_FORMS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~').remove(b' ');

pub(crate) fn uri(context: &Context, bound: &Bound) -> Result<Request> {
    let (mut uri, mut offer) = (proto::Uri { body: None, ..bound.typed()? }, Offer::new());
    let body = bound.values.get("body");
    let boundary = format!("{:032x}", fastrand::u128(..));
    let (bytes, kind) = match (uri.body_format(), body) {
        (Format::Json, None | Some(Value::Str(_))) => (body.map(text), Some("application/json".into())),
        (Format::Json, Some(data)) => {
            (Some(json::in_ascii(&json::dump(data, None, false)?).into_bytes()), Some("application/json".into()))
        }
        (Format::FormUrlencoded, _) => (body.map(form).transpose()?, Some("application/x-www-form-urlencoded".into())),
        (Format::FormMultipart, _) => {
            let parts = multipart(context, body.unwrap_or(&Value::Null), &boundary, uri.remote_src())?;
            (Some(parts), Some(format!("multipart/form-data; boundary={boundary}")))
        }
        (_, Some(Value::Map(_) | Value::List(_))) => {
            return Err(Error::new("a body that is not text needs a body_format, such as json"));
        }
        _ => (body.map(text), None),
    };
    let is_multipart = uri.body_format() == Format::FormMultipart;
    let headers = &mut uri.http.get_or_insert_default().headers;
    headers.retain(|name, _| !(is_multipart && name.eq_ignore_ascii_case("content-type")));
    if !headers.keys().any(|name| name.eq_ignore_ascii_case("content-type")) {
        headers.extend(kind.map(|kind| ("Content-Type".into(), kind)));
    }
    match bytes {
        Some(bytes) if bytes.len() > INLINE_LIMIT => uri.payload_blob = Some(offer_bytes(bytes, &mut offer)?),
        small => uri.payload = small,
    }
    if let Some(src) = uri.src.clone().filter(|_| !uri.remote_src()) {
        (uri.payload_blob, offer) = copy::offer_file(context, &src, true)?;
    }
    Ok(Request::new(task::Module::Uri(uri), offer))
}

fn text(value: &Value) -> Vec<u8> {
    if let Value::Bytes(bytes) = value { bytes.to_vec() } else { value.to_string().into_bytes() }
}

/// A mapping, or a list of pairs. A value that is a list repeats its name.
fn form(body: &Value) -> Result<Vec<u8>> {
    let pair = |item: &Value| match item.as_list() {
        Some([name, value]) => Ok((name.clone(), value.clone())),
        _ => Err(Error::new("a form is a mapping, or a list of [name, value] pairs")),
    };
    let pairs: Vec<(Value, Value)> = match body {
        Value::Map(fields) => fields.iter().map(|(name, value)| (name.clone(), value.clone())).collect(),
        Value::List(items) => items.iter().map(pair).collect::<Result<_>>()?,
        encoded => return Ok(text(encoded)),
    };
    let encode = |value: &Value| utf8_percent_encode(&value.to_string(), IN_FORMS).to_string().replace(' ', "+");
    let fields = pairs.iter().flat_map(|(name, values)| {
        let given = values.one_or_many().iter().filter(|value| !value.is_null());
        given.map(move |value| format!("{}={}", encode(name), encode(value)))
    });
    Ok(fields.collect::<Vec<_>>().join("&").into_bytes())
}

fn multipart(context: &Context, body: &Value, boundary: &str, is_remote: bool) -> Result<Vec<u8>> {
    let fields = body.as_map().ok_or_else(|| Error::new("form-multipart needs a mapping as its body"))?;
    let quoted = |text: &str| text.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
    let mut whole = Vec::new();
    for (name, field) in fields.iter() {
        let option = |key| field.get(key).filter(|value| !value.is_null());
        let file = option("filename").map(Value::to_string);
        let mut head =
            format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"", quoted(&name.to_string()));
        head.extend(
            file.iter().map(|path| format!("; filename=\"{}\"", quoted(path.rsplit('/').next().unwrap_or(path)))),
        );
        let usual = if field.as_map().is_some() { "application/octet-stream" } else { "text/plain" };
        head +=
            &format!("\r\nContent-Type: {}\r\n", quoted(&option("mime_type").map_or(usual.into(), Value::to_string)));
        let content = match (option("content"), &file) {
            (Some(content), _) => text(content),
            _ if field.as_map().is_none() => text(field),
            (None, Some(_)) if is_remote => return Err(Error::new("a form's files must be on the controller")),
            (None, Some(path)) if option("multipart_encoding").is_some_and(|how| how.as_str() != Some("base64")) => {
                read(context, path)?
            }
            (None, Some(path)) => {
                head += "Content-Transfer-Encoding: base64\r\n";
                let encoded = base64::engine::general_purpose::STANDARD.encode(read(context, path)?);
                encoded.as_bytes().chunks(76).collect::<Vec<_>>().join(&b"\r\n"[..])
            }
            (None, None) => return Err(Error::new(format!("the form's field '{name}' needs a filename or content"))),
        };
        whole.extend([head.as_bytes(), b"\r\n", &content, b"\r\n"].concat());
    }
    whole.extend(format!("--{boundary}--\r\n").bytes());
    Ok(whole)
}

fn read(context: &Context, path: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for content in copy::offer_file(context, path, true)?.1.values() {
        let read = content.open().and_then(|mut file| file.read_to_end(&mut bytes));
        read.map_err(|error| Error::new(format!("cannot read {path}: {error}")))?;
    }
    Ok(bytes)
}
