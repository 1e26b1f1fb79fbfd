//! `vars_prompt`.

use std::sync::{Arc, Mutex, PoisonError};

use hostwright_common::terminal::{self, Echo};
use hostwright_lang::{Error, Map, Result, Scope, Text, Value};
use hostwright_playbook::{Play, Project};
use hostwright_screen::Screen;

/// The answers of each play, by its place in the run. A later pass through the same playbooks asks for none again.
#[derive(Default)]
pub struct Answers(Mutex<Vec<Arc<Map>>>);

impl Answers {
    pub(crate) fn of_play(&self, place: usize, ask: impl FnOnce() -> Result<Map>) -> Result<Arc<Map>> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match known.get(place) {
            Some(answers) => Ok(answers.clone()),
            None => Ok(known.push_mut(Arc::new(ask()?)).clone()),
        }
    }
}

pub(crate) fn ask_all(play: &Play, scope: &Arc<dyn Scope>, project: &Project, screen: &Screen) -> Result<Map> {
    let mut answers = Map::new();
    for prompt in &play.prompts {
        let prompt = project.templar.render(&prompt.clone().into(), scope)?;
        let name = prompt.get("name").map(Value::to_string).unwrap_or_default();
        if project.extra_vars.contains_key(&name) {
            continue;
        }
        let typed = if terminal::is_interactive() {
            ask(&name, &prompt, screen).map_err(|error| Error::new(format!("cannot ask for {name}: {error}")))?
        } else {
            screen.warn(&Error::new(format!("there is no terminal to ask for {name}, so it takes its default")));
            String::new()
        };
        let mut answer = match prompt.get("default") {
            default if typed.is_empty() && (default.is_some() || !terminal::is_interactive()) => {
                default.cloned().unwrap_or_default().to_string()
            }
            _ => typed,
        }
        .into();
        // What was typed is hidden already. This may be the default.
        if is_private(&prompt) && prompt.get("default").is_some() {
            screen.hide(&Value::to_string(&answer));
        }
        if prompt.get("encrypt").is_some_and(Value::is_truthy) {
            let expression =
                "answer | password_hash(prompt.encrypt, salt=prompt.get('salt'), salt_size=prompt.get('salt_size'))";
            let inputs: Arc<dyn Scope> =
                Arc::new([("answer", answer), ("prompt", prompt)].into_iter().collect::<Map>());
            answer = project.templar.evaluate(&Text::authored(expression, play.pos.clone()), &inputs)?;
        }
        answers.insert(name, answer);
    }
    Ok(answers)
}

fn is_private(prompt: &Value) -> bool {
    prompt.get("private").and_then(Value::to_bool).unwrap_or(true)
}

fn ask(name: &str, prompt: &Value, screen: &Screen) -> std::io::Result<String> {
    let flag = |option, default| prompt.get(option).and_then(Value::to_bool).unwrap_or(default);
    let default = prompt.get("default").map(|default| format!(" [{default}]")).unwrap_or_default();
    let question = format!("{}{default}: ", prompt.get("prompt").map_or_else(|| name.to_owned(), Value::to_string));
    let echo = if is_private(prompt) { Echo::Hidden } else { Echo::Shown };
    loop {
        let answer = screen.ask(&question, echo)?;
        if !flag("confirm", false) || screen.ask(&format!("confirm {question}"), echo)? == answer {
            if echo == Echo::Hidden {
                screen.hide(&answer);
            }
            return Ok(answer);
        }
        screen.warn(&Error::new("the two answers differ"));
    }
}
