"""Strict stand-ins for model providers: `model.serve(script, { provider = NAME })`.

Each plays a script as the plain endpoint does, shapes the replies as its provider does, and refuses
what its provider refuses, in that provider's words. They follow the providers' docs, SDKs and bug
trackers, and not our client. Where a provider only degrades in silence for want of the reasoning
that it gave, its stand-in refuses, so that a test can see the loss.
"""

from .anthropic import Anthropic
from .deepseek import DeepSeek
from .gemini import Gemini
from .mistral import Mistral
from .ollama import Ollama
from .openai import OpenAI
from .openrouter import OpenRouter

STAND_INS = {
    "anthropic": Anthropic,
    "deepseek": DeepSeek,
    "gemini": Gemini,
    "mistral": Mistral,
    "ollama": Ollama,
    "openai": OpenAI,
    "openrouter": OpenRouter,
}
