//! Prints a parsed template back as one in which every operation is a filter from `operations`.
//!
//! `{{ a.b | upper }}` becomes `{{ a|item("b")|filter("upper")|emit(0) }}`. Each operation starts a new line, so the
//! line of a run-time error tells its place in the original. minijinja blames the line of the last operand, so an
//! operation that needs none is given a `0`. The same walk notes what the template reads.

use std::collections::HashSet;

use indexmap::IndexMap;
use minijinja::machinery::Span;
use minijinja::machinery::ast::{self, BinOpKind, CallArg, CompareOpKind, Expr, Spanned, Stmt, UnaryOpKind};

use super::program::Mode;
use super::{AnsibleVersion, held};
use crate::PluginKind;
use crate::value::literal;
use crate::value::text::has_markers;

#[derive(Default)]
pub(super) struct Rewritten {
    pub source: String,
    /// For each line of `source`, its offset in the original.
    pub line_offsets: Vec<usize>,
    /// Whether it calls a method that changes a list or dictionary.
    pub mutates: bool,
    pub plugins: Vec<(PluginKind, String, usize)>,
    /// Variables that are neither set nor guarded, and where each is first read.
    pub variables: IndexMap<String, usize>,
}

pub(super) struct Rewriter<'t> {
    original: &'t str,
    /// The address of the text that was parsed, which has the original's offsets.
    parsed_address: usize,
    mode: Mode,
    version: AnsibleVersion,
    newline: &'t str,
    out: Rewritten,
    set_or_guarded: HashSet<String>,
    literal_backslashes: bool,
    /// Whether strings that hold templates are rendered here, as in a lookup's arguments.
    embedding: bool,
    /// After `extends`, only blocks give output.
    muted: bool,
}

macro_rules! put {
    ($rewriter:ident, $($format:tt)*) => { $rewriter.out.source += &format!($($format)*) };
}

impl<'t> Rewriter<'t> {
    pub(super) fn new(original: &'t str, mode: Mode, version: AnsibleVersion, newline: &'t str) -> Rewriter<'t> {
        Rewriter {
            original,
            parsed_address: 0,
            mode,
            version,
            newline,
            out: Rewritten { line_offsets: vec![0], ..Rewritten::default() },
            set_or_guarded: HashSet::new(),
            literal_backslashes: false,
            embedding: mode == Mode::Expression,
            muted: false,
        }
    }

    pub(super) fn template(mut self, tree: &Stmt<'_>, parsed: &str) -> Rewritten {
        self.parsed_address = parsed.as_ptr().addr();
        self.statement(tree);
        self.finish()
    }

    pub(super) fn expression(mut self, tree: &Expr<'_>) -> Rewritten {
        self.emit(tree);
        self.finish()
    }

    fn finish(mut self) -> Rewritten {
        self.out.variables.retain(|name, _| !self.set_or_guarded.contains(name));
        self.out
    }

    fn put(&mut self, text: &str) {
        self.out.source += text;
    }

    /// Starts a line that stands for `span`.
    fn at(&mut self, span: Span, text: &str) {
        self.out.line_offsets.push(span.start_offset as usize);
        self.out.source.extend(["\n", text]);
    }

    fn tag(&mut self, span: Span, keyword: &str) {
        self.put("{%");
        self.at(span, keyword);
    }

    fn string(&mut self, text: &str) {
        let escaped = text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('\r', r"\r");
        put!(self, "\"{escaped}\"");
    }

    fn separated<T>(&mut self, items: impl IntoIterator<Item = T>, mut each: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            self.put(if index > 0 { "," } else { "" });
            each(self, item);
        }
    }

    /// Ends the open tag, and adds its body and closing tag. The body's output counts even after `extends`.
    fn definition(&mut self, body: &[Stmt<'_>], closing: &str) {
        let muted = std::mem::take(&mut self.muted);
        self.body(body);
        self.muted = muted;
        self.put(closing);
    }

    /// Ends the open tag, and adds its body.
    fn body(&mut self, body: &[Stmt<'_>]) {
        self.put(" %}");
        body.iter().for_each(|statement| self.statement(statement));
    }

    fn emit(&mut self, value: &Expr<'_>) {
        self.put("{{ ");
        self.through(value, "|emit(0) }}");
    }

    /// An expression followed by an operation, whose errors point at the expression.
    fn through(&mut self, value: &Expr<'_>, operation: &str) {
        self.expr(value);
        self.at(root(value).span(), operation);
    }

    fn statement(&mut self, statement: &Stmt<'_>) {
        match statement {
            Stmt::Template(template) => template.children.iter().for_each(|child| self.statement(child)),
            Stmt::EmitRaw(_) | Stmt::EmitExpr(_) if self.muted => {}
            Stmt::EmitRaw(raw) => {
                let start = raw.raw.as_ptr().addr().wrapping_sub(self.parsed_address);
                let text = self.original.get(start..start.saturating_add(raw.raw.len())).unwrap_or(raw.raw);
                if !text.is_empty() {
                    self.put("{{ ");
                    self.string(&text.replace('\n', self.newline));
                    self.put("|text }}");
                }
            }
            Stmt::EmitExpr(emit) => {
                self.literal_backslashes = self.mode == Mode::Value;
                self.emit(&emit.expr);
                self.literal_backslashes = false;
            }
            Stmt::ForLoop(each) => self.for_loop(each),
            Stmt::IfCond(first) => {
                let (mut branch, mut keyword) = (first, "if ");
                loop {
                    self.tag(branch.span(), keyword);
                    self.through(&branch.expr, "|truth(0)");
                    self.body(&branch.true_body);
                    let [Stmt::IfCond(next)] = &branch.false_body[..] else { break };
                    (branch, keyword) = (next, "elif ");
                }
                self.put("{% else");
                self.body(&branch.false_body);
                self.put("{% endif %}");
            }
            Stmt::WithBlock(with) => {
                self.tag(with.span(), "with ");
                self.separated(&with.assignments, |this, (target, value)| this.assignment(target, value));
                self.body(&with.body);
                self.put("{% endwith %}");
            }
            Stmt::Set(set) => {
                self.tag(set.span(), "set ");
                self.assignment(&set.target, &set.expr);
                self.put(" %}");
            }
            Stmt::SetBlock(set) => {
                self.put("{{ none|open }}{% with");
                self.definition(&set.body, "{% endwith %}");
                self.tag(set.span(), "set ");
                self.target(&set.target);
                self.put("=");
                match &set.filter {
                    Some(filter) => self.expr(filter),
                    None => self.put(CAPTURED),
                }
                self.put(" %}");
            }
            Stmt::FilterBlock(block) => {
                self.put("{{ none|open }}{% with");
                self.definition(&block.body, "{% endwith %}");
                self.emit(&block.filter);
            }
            Stmt::AutoEscape(block) => {
                self.put("{% if ");
                self.through(&block.enabled, "|autoescape(0)");
                self.body(&block.body);
                self.put("{% endif %}");
            }
            Stmt::Block(block) => {
                self.tag(
                    block.span(),
                    &format!("block {}{}", block.name, if block.required { " required" } else { "" }),
                );
                self.definition(if block.required { &[] } else { &block.body }, "{% endblock %}");
            }
            Stmt::Import(import) => {
                self.put("{{ none|open }}");
                self.load(import.span(), "import ", &import.expr, false);
                self.put(" as ");
                self.target(&import.name);
                put!(self, " %}}{{% set __imported = {CAPTURED} %}}");
            }
            Stmt::FromImport(import) => {
                self.put("{{ none|open }}");
                self.load(import.span(), "from ", &import.expr, false);
                self.put(" import ");
                self.separated(&import.names, |this, (name, alias)| {
                    this.target(name);
                    this.put(" as ");
                    this.target(alias.as_ref().unwrap_or(name));
                });
                put!(self, " %}}{{% set __imported = {CAPTURED} %}}");
            }
            Stmt::Extends(extends) => {
                self.load(extends.span(), "extends ", &extends.name, false);
                self.put(" %}");
                self.muted = true;
            }
            Stmt::Include(include) => {
                self.load(include.span(), "include ", &include.name, include.ignore_missing);
                self.put(if include.ignore_missing { " ignore missing %}" } else { " %}" });
            }
            Stmt::Macro(definition) => self.macro_definition(definition),
            Stmt::CallBlock(block) => {
                self.tag(block.span(), "call(");
                self.parameters(&block.macro_decl);
                self.put(") ");
                self.direct_call(&block.call);
                self.definition(&block.macro_decl.body, "{% endcall %}");
            }
            Stmt::Continue(_) => self.put("{% continue %}"),
            Stmt::Break(_) => self.put("{% break %}"),
            Stmt::Do(action) => {
                self.put("{% if ");
                self.call(&action.call);
                self.at(action.span(), "|truth(0) %}{% endif %}");
            }
        }
    }

    fn for_loop(&mut self, each: &Spanned<ast::ForLoop<'_>>) {
        self.tag(each.span(), "for ");
        self.target(&each.target);
        self.put(" in ");
        self.through(&each.iter, "|iterate(0)");
        if let Some(filter) = &each.filter_expr {
            self.put(" if ");
            self.through(filter, "|truth(0)");
        }
        self.put(if each.recursive { " recursive" } else { "" });
        self.body(&each.body);
        if !each.else_body.is_empty() {
            self.put("{% else");
            self.body(&each.else_body);
        }
        self.put("{% endfor %}");
    }

    fn load(&mut self, span: Span, keyword: &str, name: &Expr<'_>, optional: bool) {
        self.tag(span, keyword);
        self.through(name, &format!("|load({optional})"));
    }

    fn macro_definition(&mut self, definition: &Spanned<ast::Macro<'_>>) {
        let (name, span) = (definition.name, definition.span());
        let text = self.original.get(span.start_offset as usize..span.end_offset as usize).unwrap_or_default();
        let declares = |name| definition.args.iter().any(|arg| matches!(arg, Expr::Var(var) if var.id == name));
        let is_variadic = ["varargs", "kwargs"].into_iter().any(|name| text.contains(name))
            && !(declares("varargs") || declares("kwargs"));
        self.set_or_guarded.insert(name.into());
        self.tag(span, &format!("macro {name}("));
        if is_variadic {
            self.set_or_guarded.extend(["varargs".into(), "kwargs".into()]);
            self.put("varargs, kwargs, ");
        }
        self.parameters(definition);
        self.put(")");
        self.definition(&definition.body, "{% endmacro %}");
        if is_variadic {
            put!(self, "{{% set {name} = {name}|variadic %}}");
        }
    }

    fn parameters(&mut self, definition: &ast::Macro<'_>) {
        let required = definition.args.len().saturating_sub(definition.defaults.len());
        self.separated(definition.args.iter().enumerate(), |this, (index, name)| match index.checked_sub(required) {
            Some(index) => this.assignment(name, &definition.defaults[index]),
            None => this.target(name),
        });
    }

    fn assignment(&mut self, target: &Expr<'_>, value: &Expr<'_>) {
        self.target(target);
        self.put("=");
        self.expr(value);
        self.put(if matches!(target, Expr::List(_) | Expr::Tuple(_)) { "|iterate(0)" } else { "" });
    }

    fn target(&mut self, target: &Expr<'_>) {
        let names = match target {
            Expr::Var(var) => {
                self.set_or_guarded.insert(var.id.into());
                return self.put(var.id);
            }
            Expr::GetAttr(attribute) => {
                self.target(&attribute.expr);
                return put!(self, ".{}", attribute.name);
            }
            Expr::List(list) => &list.items,
            Expr::Tuple(tuple) => &tuple.items,
            other => return self.expr(other),
        };
        self.put("(");
        self.separated(names, Self::target);
        self.put(if names.len() == 1 { ",)" } else { ")" });
    }

    /// What is printed can always take a further `|operation` without parentheses.
    fn expr(&mut self, expr: &Expr<'_>) {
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
            Expr::UnaryOp(unary) => self.through(&unary.expr, "|minus(0)"),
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
            return match f64::try_from(constant.value.clone()) {
                Ok(number) if !constant.value.is_integer() && constant.value.is_number() => {
                    put!(self, "{:?}", number.min(f64::MAX))
                }
                _ => put!(self, "{}", constant.value),
            };
        };
        let span = constant.span();
        let mut rest = self.original.get(span.start_offset as usize..span.end_offset as usize).unwrap_or_default();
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
        let is_guard = matches!(name.rsplit('.').next(), Some("default" | "d" | "defined" | "undefined"));
        if let Some(Expr::Var(var)) = input.map(root).filter(|_| is_guard) {
            self.set_or_guarded.insert(var.id.into());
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

    fn call(&mut self, call: &Spanned<ast::Call<'_>>) {
        match &call.expr {
            Expr::GetAttr(method) if !matches!(&method.expr, Expr::Var(var) if var.id == "self") => {
                self.out.mutates |= held::is_mutator(method.name);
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
    fn direct_call(&mut self, call: &ast::Call<'_>) {
        let mut of_lookup = false;
        match &call.expr {
            Expr::Var(var) => {
                of_lookup = matches!(var.id, "lookup" | "query" | "q");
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

/// The output since the last `open`.
const CAPTURED: &str = "none|close(\"\")";

/// What a chain of attributes, filters and calls starts from.
fn root<'e>(mut expr: &'e Expr<'e>) -> &'e Expr<'e> {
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
