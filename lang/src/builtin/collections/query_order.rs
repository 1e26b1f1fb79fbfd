//! Runs a JMESPath query so that `keys()`, `values()` and `*` go through a mapping in the order that it was written in.
//!
//! The library sorts keys. A mapping is known again by its set of them.

use std::collections::HashMap;
use std::sync::Arc;

use jmespath::ast::Ast;
use jmespath::functions::{ArgumentType, CustomFunction, Function, Signature};
use jmespath::{Context, JmespathError, Rcvar, Runtime, Variable};

/// For each sorted set of keys, the order that they were written in.
pub(super) type Orders = HashMap<Vec<String>, Vec<String>>;

/// What `*` is turned into. No query can spell this name.
const STAR: &str = "*";

pub(super) fn search(query: &str, data: Rcvar, orders: Orders) -> Result<Rcvar, JmespathError> {
    let orders = Arc::new(orders);
    let in_order = |pick: fn(&String, &Rcvar) -> Rcvar| {
        let orders = orders.clone();
        move |arguments: &[Rcvar], _: &mut Context<'_>| {
            let Some(map) = arguments.first().and_then(|argument| argument.as_object()) else {
                return Ok(Rcvar::new(Variable::Null));
            };
            let sorted = Vec::from_iter(map.keys().cloned());
            let keys = orders.get(&sorted).unwrap_or(&sorted);
            Ok(Rcvar::new(Variable::Array(keys.iter().filter_map(|key| Some(pick(key, map.get(key)?))).collect())))
        }
    };
    let of_object = |function| -> Box<dyn Function> {
        Box::new(CustomFunction::new(Signature::new(vec![ArgumentType::Object], None), Box::new(function)))
    };
    let mut runtime = Runtime::new();
    runtime.register_builtin_functions();
    runtime.register_function("keys", of_object(in_order(|key, _| Rcvar::new(Variable::String(key.clone())))));
    runtime.register_function("values", of_object(in_order(|_, member| member.clone())));
    runtime.register_function(STAR, Box::new(in_order(|_, member| member.clone())));
    let mut tree = jmespath::parse(query)?;
    replace_stars(&mut tree);
    jmespath::interpret(&data, &tree, &mut Context::new(query, &runtime))
}

fn replace_stars(tree: &mut Ast) {
    match tree {
        Ast::ObjectValues { offset, node } => {
            replace_stars(node);
            let subject = std::mem::replace(&mut **node, Ast::Identity { offset: *offset });
            *tree = Ast::Function { offset: *offset, name: STAR.into(), args: vec![subject] };
        }
        Ast::Comparison { lhs, rhs, .. }
        | Ast::Condition { predicate: lhs, then: rhs, .. }
        | Ast::Projection { lhs, rhs, .. }
        | Ast::And { lhs, rhs, .. }
        | Ast::Or { lhs, rhs, .. }
        | Ast::Subexpr { lhs, rhs, .. } => {
            replace_stars(lhs);
            replace_stars(rhs);
        }
        Ast::Expref { ast: node, .. } | Ast::Flatten { node, .. } | Ast::Not { node, .. } => replace_stars(node),
        Ast::Function { args: elements, .. } | Ast::MultiList { elements, .. } => {
            elements.iter_mut().for_each(replace_stars);
        }
        Ast::MultiHash { elements, .. } => elements.iter_mut().for_each(|pair| replace_stars(&mut pair.value)),
        Ast::Identity { .. } | Ast::Field { .. } | Ast::Index { .. } | Ast::Literal { .. } | Ast::Slice { .. } => {}
    }
}
