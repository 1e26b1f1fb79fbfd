//! Rewrites expressions.

use minijinja::machinery::Span;
use minijinja::machinery::ast::{self, BinOpKind, CallArg, CompareOpKind, Expr, Spanned, UnaryOpKind};

use super::{CAPTURED, Rewriter};
use crate::methods::is_mutator;
use crate::value::literal;
use crate::value::text::has_markers;
use crate::{AnsibleVersion, PluginKind};

impl Rewriter<'_> {
    /// What is printed can always take a further `|operation` without parentheses.
    pub(super) fn expr(&mut self, expr: &Expr<'_>) {
        let span = expr.span();
        match expr {
            Expr::Var(var) => {
                self.out.variables.entry(var.id.into()).or_insert(span.start_offset as usize);
                self.put(var.id);
            }
            Expr::Const(constant) => self.constant(constant, self.embedding),
            Expr::List(list) => self.collection("list", &list.items),
            Expr::Tuple(tuple) => self.collection("tuple", &tuple.items),
            Expr::Map(map) => {
                self.collection("dict", map.keys.iter().zip(&map.values).flat_map(|(key, value)| [key, value]))
            }
            Expr::GetAttr(attribute) => self.through(&attribute.expr, &format!("|item(\"{}\")", attribute.name)),
            Expr::GetItem(item) => {
                self.through(&item.expr, "|item(");
                self.expr(&item.subscript_expr);
                self.put(")");
            }
            Expr::Slice(slice) => {
                self.through(&slice.expr, "|slice(");
                self.separated([&slice.start, &slice.stop, &slice.step], |this, bound| match bound {
                    Some(bound) => this.expr(bound),
                    None => this.put("none"),
                });
                self.put(")");
            }
            Expr::UnaryOp(unary) if matches!(unary.op, UnaryOpKind::Not) => self.through(&unary.expr, "|negate(0)"),
            Expr::UnaryOp(unary) if self.written(span).starts_with('+') => self.through(&unary.expr, "|sign(\"+\")"),
            Expr::UnaryOp(unary) => self.through(&unary.expr, "|sign(\"-\")"),
            Expr::BinOp(binary) => self.binary(binary),
            Expr::Compare(chain) => {
                self.through(&chain.expr, "|operate(");
                self.separated(&chain.ops, |this, link| {
                    put!(this, "\"{}\",", comparison(&link.op));
                    this.expr(&link.expr);
                });
                self.put(")");
            }
            Expr::IfExpr(choice) => {
                self.put("(");
                self.expr(&choice.true_expr);
                self.put(" if ");
                self.through(&choice.test_expr, "|truth(0) else ");
                match &choice.false_expr {
                    Some(otherwise) => self.expr(otherwise),
                    None => self.put("none|missing_else"),
                }
                self.put(")");
            }
            Expr::Filter(filter) => {
                self.plugin(PluginKind::Filter, filter.name, filter.expr.as_ref(), &filter.args, span)
            }
            Expr::Test(test) => self.plugin(PluginKind::Test, test.name, Some(&test.expr), &test.args, span),
            Expr::Call(call) => self.call(call),
        }
    }

    fn constant(&mut self, constant: &Spanned<ast::Const>, embed: bool) {
        let Some(masked) = constant.value.as_str() else {
            let written = self.original.get(constant.span().start_offset as usize..).unwrap_or_default();
            if let Some(number) = written.split(|c| !literal::is_in_number(c)).next().and_then(literal::long_integer) {
                return put!(self, "(\"{number}\"|integer)");
            }
            return match f64::try_from(constant.value.clone()) {
                Ok(number) if !constant.value.is_integer() && constant.value.is_number() => {
                    put!(self, "{:?}", number.min(f64::MAX))
                }
                _ => put!(self, "{}", constant.value),
            };
        };
        let span = constant.span();
        let mut rest = self.written(span);
        let mut text = String::with_capacity(masked.len());
        while let Some((content, after)) = rest.find(['\'', '"']).and_then(|at| literal::split_string(&rest[at..])) {
            let unescaped = if self.literal_backslashes { None } else { literal::unescape(content) };
            text += unescaped.as_deref().unwrap_or(content);
            rest = after;
        }
        self.string(&text);
        if embed && has_markers(&text) {
            self.at(span, "|embedded(0)");
        }
    }

    fn collection<'e>(&mut self, kind: &str, members: impl IntoIterator<Item = &'e Expr<'e>>) {
        self.put("[");
        self.separated(members, |this, member| this.expr(member));
        put!(self, "]|{kind}");
    }

    fn binary(&mut self, binary: &ast::BinOp<'_>) {
        let operator = operator(&binary.op);
        if !matches!(operator, "and" | "or") {
            self.through(&binary.left, &format!("|operate(\"{operator}\","));
            self.expr(&binary.right);
            return self.put(")");
        }
        // A long chain is printed flat, since the parser limits nesting.
        let (mut first, mut rest) = (&binary.left, vec![&binary.right]);
        while let Expr::BinOp(inner) = first
            && self::operator(&inner.op) == operator
        {
            rest.push(&inner.right);
            first = &inner.left;
        }
        self.put("(");
        for next in rest.into_iter().rev() {
            self.through(first, &format!("|defined(0) {operator} "));
            first = next;
        }
        self.expr(first);
        self.put(")");
    }

    fn plugin(&mut self, kind: PluginKind, name: &str, input: Option<&Expr<'_>>, args: &[CallArg<'_>], span: Span) {
        match input {
            Some(input) => self.expr(input),
            None => self.put(CAPTURED),
        }
        if let Some(input) = input.filter(|_| is_guard(name)) {
            self.guard(input);
        }
        self.note_plugin(kind, name, span);
        match (name, args) {
            ("map", [CallArg::Pos(filter), ..]) => self.note_named_plugin(PluginKind::Filter, filter),
            ("select" | "reject", [CallArg::Pos(test), ..])
            | ("selectattr" | "rejectattr", [_, CallArg::Pos(test), ..]) => {
                self.note_named_plugin(PluginKind::Test, test);
            }
            _ => {}
        }
        self.at(span, &format!("|{kind}(\"{name}\","));
        self.arguments(args, false);
    }

    /// Notes that `expr` may be undefined. In `a | default(b) | default(c)` that goes for `b` too.
    fn guard(&mut self, expr: &Expr<'_>) {
        if let Expr::Var(var) = root(expr) {
            self.set_or_guarded.insert(var.id.into());
        }
        if let Expr::Filter(filter) = expr
            && let Some(CallArg::Pos(fallback)) = filter.args.first().filter(|_| is_guard(filter.name))
        {
            self.guard(fallback);
        }
    }

    fn note_plugin(&mut self, kind: PluginKind, name: &str, span: Span) {
        self.out.plugins.push((kind, name.into(), span.start_offset as usize));
    }

    fn note_named_plugin(&mut self, kind: PluginKind, name: &Expr<'_>) {
        if let Expr::Const(constant) = name
            && let Some(name) = constant.value.as_str().filter(|name| !has_markers(name))
        {
            self.note_plugin(kind, name, constant.span());
        }
    }

    /// The arguments and the closing parenthesis.
    fn arguments(&mut self, args: &[CallArg<'_>], of_lookup: bool) {
        let embedding = self.embedding;
        self.embedding |= of_lookup && self.version < AnsibleVersion::V2_19;
        self.separated(args, |this, arg| {
            let (prefix, value, suffix) = match arg {
                CallArg::Pos(value) => (String::new(), value, ""),
                CallArg::Kwarg(name, value) => (format!("{name}="), value, ""),
                CallArg::PosSplat(value) => ("*".into(), value, "|iterate(0)"),
                CallArg::KwargSplat(value) => ("**".into(), value, "|keywords"),
            };
            this.put(&prefix);
            match value {
                Expr::Const(constant) if of_lookup => this.constant(constant, true),
                _ => this.expr(value),
            }
            this.put(suffix);
        });
        self.embedding = embedding;
        self.put(")");
    }

    pub(super) fn call(&mut self, call: &Spanned<ast::Call<'_>>) {
        match &call.expr {
            Expr::GetAttr(method) if !matches!(&method.expr, Expr::Var(var) if var.id == "self") => {
                self.out.mutates |= is_mutator(method.name);
                self.through(&method.expr, &format!("|method(\"{}\",", method.name));
                self.arguments(&call.args, false);
            }
            _ => {
                self.put("none|open");
                self.at(call.span(), "|close(");
                self.direct_call(call);
                self.put(")");
            }
        }
    }

    /// A call that minijinja makes itself. A macro's output goes to whatever is being collected.
    pub(super) fn direct_call(&mut self, call: &ast::Call<'_>) {
        let mut of_lookup = false;
        match &call.expr {
            Expr::Var(var) => {
                of_lookup = matches!(var.id, "lookup" | "query" | "q");
                // A macro may ask whether its argument is defined.
                if self.set_or_guarded.contains(var.id) {
                    for arg in &call.args {
                        if let CallArg::Pos(value @ Expr::Var(_)) | CallArg::Kwarg(_, value @ Expr::Var(_)) = arg {
                            self.guard(value);
                        }
                    }
                }
                self.expr(&call.expr);
            }
            Expr::GetAttr(method) if matches!(method.expr, Expr::Var(_)) => {
                self.expr(&method.expr);
                put!(self, ".{}", method.name);
            }
            other => {
                self.put("(");
                self.expr(other);
                self.put(")");
            }
        }
        if let (true, Some(CallArg::Pos(name))) = (of_lookup, call.args.first()) {
            self.note_named_plugin(PluginKind::Lookup, name);
        }
        self.put("(");
        self.arguments(&call.args, of_lookup);
    }
}

fn is_guard(plugin: &str) -> bool {
    matches!(plugin.rsplit('.').next(), Some("default" | "d" | "defined" | "undefined"))
}

/// What a chain of attributes, filters and calls starts from.
pub(super) fn root<'e>(mut expr: &'e Expr<'e>) -> &'e Expr<'e> {
    loop {
        expr = match expr {
            Expr::GetAttr(attribute) => &attribute.expr,
            Expr::GetItem(item) => &item.expr,
            Expr::Slice(slice) => &slice.expr,
            Expr::Call(call) => &call.expr,
            Expr::Filter(filter) if let Some(input) = &filter.expr => input,
            _ => return expr,
        };
    }
}

fn operator(kind: &BinOpKind) -> &'static str {
    match kind {
        BinOpKind::Eq => "==",
        BinOpKind::Ne => "!=",
        BinOpKind::Lt => "<",
        BinOpKind::Lte => "<=",
        BinOpKind::Gt => ">",
        BinOpKind::Gte => ">=",
        BinOpKind::ScAnd => "and",
        BinOpKind::ScOr => "or",
        BinOpKind::Add => "+",
        BinOpKind::Sub => "-",
        BinOpKind::Mul => "*",
        BinOpKind::Div => "/",
        BinOpKind::FloorDiv => "//",
        BinOpKind::Rem => "%",
        BinOpKind::Pow => "**",
        BinOpKind::Concat => "~",
        BinOpKind::In => "in",
    }
}

fn comparison(kind: &CompareOpKind) -> &'static str {
    match kind {
        CompareOpKind::Eq => "==",
        CompareOpKind::Ne => "!=",
        CompareOpKind::Lt => "<",
        CompareOpKind::Lte => "<=",
        CompareOpKind::Gt => ">",
        CompareOpKind::Gte => ">=",
        CompareOpKind::In => "in",
        CompareOpKind::NotIn => "not in",
    }
}
